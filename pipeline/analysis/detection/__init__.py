"""A detector to keep: preprocessing, a score, and its conformal calibration."""
