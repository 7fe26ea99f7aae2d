"""Which prior can be trusted on a user's own data."""
