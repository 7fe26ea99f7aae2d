"""Find out which inputs belong together, where the user has given no groups or time."""
