"""Copy a reproduction's page of verdicts into the manual, with small copies of the figures that it links to."""

import re
import shutil
import sys
from pathlib import Path

from PIL import Image

FIGURES = Path(__file__).parent / "verdicts"
_LINK = re.compile(r"(?<=\]\()(?P<experiment>\w+)/figures/(?P<file>[\w.-]+\.png)")
_LARGEST = (1100, 1600)


def copy_verdicts(run: Path) -> None:
    page = (run / "verdicts.md").read_text(encoding="utf-8")
    shutil.rmtree(FIGURES, ignore_errors=True)
    FIGURES.mkdir()

    def copied(link: re.Match[str]) -> str:
        name = f"{link['experiment']}-{link['file']}"
        picture = Image.open(run / link[0]).convert("RGB")
        picture.thumbnail(_LARGEST)
        picture.quantize().save(FIGURES / name, optimize=True)
        return f"{FIGURES.name}/{name}"

    FIGURES.with_suffix(".md").write_text(_LINK.sub(copied, page), encoding="utf-8")


if __name__ == "__main__":
    copy_verdicts(Path(sys.argv[1]))
