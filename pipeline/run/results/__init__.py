"""A run's folder, and the claims, tables and report in it."""
