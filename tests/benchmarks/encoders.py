"""From files to flags, against what a user of transformers would write to get the features alone."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModel, AutoTokenizer

import pipeline as bo
from pipeline.datasets.images import load_images
from pipeline.run.score import score_file
from tests.benchmarks.measure import Finding, best_seconds, in_new_process
from tests.encoders import fetch
from tests.helpers import ROOT

FOR_TEXTS = "sentence-transformers/all-MiniLM-L6-v2"
FOR_PICTURES = "facebook/dinov2-small"


def write_texts(path, count, seed):
    random = np.random.default_rng(seed)
    words = [word for word in (ROOT / "README.md").read_text(encoding="utf-8").split() if word.isalpha()]
    texts = [" ".join(random.choice(words, random.integers(5, 16))) for _ in range(count)]
    pd.DataFrame({"text": texts}).to_csv(path, index=False)
    return path


def write_pictures(folder, count, first=0):
    folder.mkdir()
    pixels = load_images("fashion_mnist", "test", ROOT / "data").pixels
    for place in range(first, first + count):
        picture = Image.fromarray(pixels[place % len(pixels), 0].numpy()).resize((640, 480), Image.Resampling.BICUBIC)
        picture.convert("RGB").save(folder / f"{place}.jpg")
    return folder


def plain_texts(path):
    """Sorted by length, as sentence-transformers does it."""
    network = AutoModel.from_pretrained(FOR_TEXTS)
    tokeniser = AutoTokenizer.from_pretrained(FOR_TEXTS)

    def encode():
        texts = sorted(pd.read_csv(path)["text"], key=len)
        for start in range(0, len(texts), 128):
            network(**tokeniser(texts[start : start + 128], padding=True, return_tensors="pt"))

    return torch.inference_mode()(encode)


def plain_pictures(folder):
    network = AutoModel.from_pretrained(FOR_PICTURES)
    processor = AutoImageProcessor.from_pretrained(FOR_PICTURES)

    def encode():
        paths = sorted(folder.iterdir())
        for start in range(0, len(paths), 8):
            network(**processor([Image.open(path) for path in paths[start : start + 8]], return_tensors="pt"))

    return torch.inference_mode()(encode)


def scoring(saved, inputs):
    detector = bo.load_detector(saved)._fitted()
    return lambda: score_file(detector, inputs, saved.with_name("scores.csv"))


def findings_for(kind, encoder, plain_encoding, train, timed, few, many):
    """The inputs `timed` give the speed. `few` and `many` give the memory, and must both fill a chunk."""
    fetch(encoder)
    saved = train.with_name(f"{kind}.safetensors")
    bo.NetworkDetector(encoder).fit(train).save(saved)
    ours, theirs = best_seconds(scoring(saved, timed), plain_encoding(timed))
    yield Finding(f"{kind} to flags, over the encoder", f"{ours:.1f} s and {theirs:.1f} s", ours / theirs, at_most=1.2)
    for_few, for_many = (in_new_process(scoring, saved, inputs).peak_mb for inputs in (few, many))
    what = f"peak memory, {many.stem} {kind} over {few.stem}"
    yield Finding(what, f"{for_many:.0f} MB and {for_few:.0f} MB", for_many / for_few, at_most=1.1)


def findings():
    """A chunk has 8,192 texts or 512 pictures."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        train = write_texts(folder / "train.csv", 2500, seed=0)
        new = [write_texts(folder / f"{count}.csv", count, seed=1) for count in (4000, 10_000, 40_000)]
        yield from findings_for("texts", FOR_TEXTS, plain_texts, train, *new)

        train = write_pictures(folder / "train", 200)
        new = [write_pictures(folder / str(count), count, first=200) for count in (96, 640, 1920)]
        yield from findings_for("pictures", FOR_PICTURES, plain_pictures, train, *new)
