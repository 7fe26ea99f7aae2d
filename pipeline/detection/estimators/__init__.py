"""The public detectors: options in, a fitted `Detector` inside."""
