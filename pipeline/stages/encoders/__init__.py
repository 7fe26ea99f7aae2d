"""All scorers of networks, on real tasks."""
