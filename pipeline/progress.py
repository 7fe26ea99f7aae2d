"""Progress bars, shown on a terminal for work that lasts."""

from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


def progress(items: Iterable[Item], description: str) -> Iterable[Item]:
    return tqdm(items, desc=description, delay=2, leave=False, disable=None)
