"""Make the README's picture of maps. The cloth is drawn by this script, and is no photograph."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageFilter
from scipy.ndimage import gaussian_filter

import pipeline as bo
from pipeline.plots.overlays import overlay

SIDE = 224


def cloth(seed: int) -> Image.Image:
    random = np.random.default_rng(seed)
    waver = gaussian_filter(random.normal(0, 40, (2, SIDE, SIDE)), (0, 16, 16))
    rows, columns = (np.indices((SIDE, SIDE)) + waver + random.uniform(0, 20, (2, 1, 1))) / 9
    is_warp = (np.floor(rows) + np.floor(columns)) % 2 == 0
    light = np.abs(np.sin(np.pi * np.where(is_warp, columns, rows))) ** 0.6 + random.normal(0, 0.06, (SIDE, SIDE))
    colour = np.where(is_warp[..., None], [150, 165, 170], [175, 175, 165]) * random.uniform(0.92, 1.05)
    return Image.fromarray((colour * (0.45 + 0.55 * light[..., None])).clip(0, 255).astype(np.uint8))


def marked(picture: Image.Image, shape: str, places: list[int], colour: tuple[int, ...]) -> Image.Image:
    mask = Image.new("L", picture.size)
    getattr(ImageDraw.Draw(mask), shape)(places, fill=220, width=3)
    return Image.composite(Image.new("RGB", picture.size, colour), picture, mask.filter(ImageFilter.GaussianBlur(1)))


if __name__ == "__main__":
    detector = bo.NetworkDetector("facebook/dinov2-small").fit([cloth(seed) for seed in range(100)])
    shown = {
        "ordinary": cloth(100),
        "a hole": marked(cloth(101), "ellipse", [150, 50, 166, 63], (35, 35, 35)),
        "a loose thread": marked(cloth(102), "line", [30, 150, 55, 162, 75, 158, 100, 185], (215, 215, 205)),
    }
    flags = detector.assess(list(shown.values()))["flag"]
    figure = Figure((9, 1.8), layout="constrained")
    pairs = figure.subplots(1, 6).reshape(3, 2)
    maps = detector.locate(list(shown.values()))
    for (name, picture), values, flag, (left, right) in zip(shown.items(), maps, flags, pairs, strict=True):
        left.imshow(picture)
        left.set_title(name, fontsize=10)
        right.imshow(overlay(picture, values))
        right.set_title("its map: flagged" if flag else "its map: passed", fontsize=10)
        left.set_axis_off()
        right.set_axis_off()
    figure.savefig(Path(__file__).with_name("weave.jpg"), dpi=130)
