"""Compare detectors on a user's own data, choose one, and say what was found."""
