"""Functions that return a fitted posterior."""
