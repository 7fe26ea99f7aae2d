"""From a score to a calibrated detector."""
