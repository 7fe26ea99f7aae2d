"""Synthetic data, image files and users' tables."""
