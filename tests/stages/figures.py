from PIL import Image

from pipeline.run.results import outputs
from pipeline.run.results.folder import FIGURE_FORMATS


def save_placeholders(monkeypatch):
    """Figures are still built, but one pixel is saved for each: laying them out takes most of a small run's time."""

    def save(picture, stem):
        for suffix in FIGURE_FORMATS:
            Image.new("L", (1, 1)).save(f"{stem}.{suffix}")
        return {}

    monkeypatch.setattr(outputs, "_save", save)
