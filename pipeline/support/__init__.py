"""Errors, files, memory, progress and text: what any part may need, and what knows no method."""
