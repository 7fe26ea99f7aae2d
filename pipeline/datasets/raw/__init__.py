"""Pictures and texts as people keep them."""
