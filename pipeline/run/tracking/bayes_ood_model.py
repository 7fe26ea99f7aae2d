"""The loader of an MLflow model. Each model carries a copy of this file, beside a zip file of the package."""

import sys
from pathlib import Path
from typing import Any

ARCHIVE = "bayes_ood.zip"


def _load_pyfunc(path: str) -> Any:
    # It goes last, so that the model's copy never hides an installed bayes-ood from the program that loads it.
    archive = str(Path(__file__).with_name(ARCHIVE))
    if archive not in sys.path:
        sys.path.append(archive)
    from pipeline.run.tracking import served

    return served._load_pyfunc(path)
