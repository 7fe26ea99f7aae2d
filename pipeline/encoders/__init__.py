"""Pretrained encoders of pictures and texts: finding, loading and running them, and their cache."""
