"""Posteriors around a network that was trained to a point estimate."""
