"""Users' texts."""
