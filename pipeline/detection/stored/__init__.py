"""The format of saved detectors, and the loaders of earlier ones."""
