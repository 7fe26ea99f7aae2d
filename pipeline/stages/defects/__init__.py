"""Defects on real tiles."""
