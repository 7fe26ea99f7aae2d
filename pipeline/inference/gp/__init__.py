"""Gaussian processes: exact, and on inducing points."""
