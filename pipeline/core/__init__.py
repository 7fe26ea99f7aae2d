"""The values that all layers pass on, their stable names, and the form in which they are stored."""
