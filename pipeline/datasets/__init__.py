"""The built-in data, and their downloads."""
