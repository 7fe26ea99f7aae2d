"""The command line, and all that writes, logs and judges a run."""
