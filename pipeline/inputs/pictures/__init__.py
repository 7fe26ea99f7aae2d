"""Users' pictures."""
