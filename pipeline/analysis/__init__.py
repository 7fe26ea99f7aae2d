"""What can be computed from a posterior."""
