"""The switch that stops all downloads, of data sets and of encoders."""

import os


def is_offline() -> bool:
    return os.environ.get("BAYES_OOD_OFFLINE", "").lower() not in ("", "0", "false", "no")
