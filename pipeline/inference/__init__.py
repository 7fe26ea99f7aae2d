"""The contracts of posteriors and inference methods, and the methods that keep them."""
