"""From scores to p-values and flags, and how rows are held out for that."""
