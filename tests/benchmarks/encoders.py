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

FOR_TEXTS, FOR_PICTURES = "sentence-transformers/all-MiniLM-L6-v2", "facebook/dinov2-small"


def write_texts(path, count, seed):
    words, random = (ROOT / "README.md").read_text(encoding="utf-8").split(), np.random.default_rng(seed)
    words = [word for word in words if word.isalpha()]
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
    network, tokeniser = AutoModel.from_pretrained(FOR_TEXTS), AutoTokenizer.from_pretrained(FOR_TEXTS)

    def encode():
        texts = sorted(pd.read_csv(path)["text"], key=len)
        for start in range(0, len(texts), 128):
            network(**tokeniser(texts[start : start + 128], padding=True, return_tensors="pt"))

    return torch.inference_mode()(encode)


def plain_pictures(folder):
    network, processor = AutoModel.from_pretrained(FOR_PICTURES), AutoImageProcessor.from_pretrained(FOR_PICTURES)

    def encode():
        paths = sorted(folder.iterdir())
        for start in range(0, len(paths), 8):
            network(**processor([Image.open(path) for path in paths[start : start + 8]], return_tensors="pt"))

    return torch.inference_mode()(encode)


def scoring(saved, inputs):
    detector = bo.load_detector(saved)._fitted()
    return lambda: score_file(detector, inputs, saved.with_name("scores.csv"))


def findings():
    for encoder in (FOR_TEXTS, FOR_PICTURES):
        fetch(encoder)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        kinds = {
            "texts": (FOR_TEXTS, plain_texts, write_texts(folder / "train.csv", 2500, 0)),
            "pictures": (FOR_PICTURES, plain_pictures, write_pictures(folder / "train", 200)),
        }
        # Memory is compared between sizes that both fill a chunk, of 8,192 texts or 512 pictures.
        new = {
            "texts": [write_texts(folder / f"{count}.csv", count, 1) for count in (4000, 10_000, 40_000)],
            "pictures": [write_pictures(folder / str(count), count, 200) for count in (96, 640, 1920)],
        }
        for kind, (encoder, plain, train) in kinds.items():
            bo.NetworkDetector(encoder).fit(train).save(saved := folder / f"{kind}.safetensors")
            timed, *sized = new[kind]
            own, peer = best_seconds(scoring(saved, timed), plain(timed))
            yield Finding(
                f"{kind} to flags, over the encoder", f"{own:.1f} s and {peer:.1f} s", own / peer, at_most=1.2
            )
            few, many = (in_new_process(scoring, saved, inputs)[2] for inputs in sized)
            what = f"peak memory, {sized[1].stem} {kind} over {sized[0].stem}"
            yield Finding(what, f"{many:.0f} MB and {few:.0f} MB", many / few, at_most=1.1)
