"""Arrays onto axes."""
