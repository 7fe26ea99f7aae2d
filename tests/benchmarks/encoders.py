"""From files to flags, against what a user of transformers would write to get the features alone."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModel, AutoTokenizer, ViTConfig, ViTImageProcessorPil, ViTModel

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


def write_pictures(folder, count, first=0, size=(640, 480)):
    folder.mkdir()
    pixels = load_images("fashion_mnist", "test", ROOT / "data").pixels
    for place in range(first, first + count):
        picture = Image.fromarray(pixels[place % len(pixels), 0].numpy()).resize(size, Image.Resampling.BICUBIC)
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
    """A folder of pictures also gets its maps."""
    detector = bo.load_detector(saved)._fitted()
    maps = saved.with_name("maps") if inputs.is_dir() else None
    return lambda: score_file(detector, inputs, saved.with_name("scores.csv"), maps=maps)


def saved_detector(encoder, train, name, scorer="views"):
    saved = train.with_name(f"{name}.safetensors")
    bo.NetworkDetector(encoder, scorer).fit(train).save(saved)
    return saved


def speed(what, saved, inputs, plain_encoding, target):
    ours, theirs = best_seconds(scoring(saved, inputs), plain_encoding(inputs), repeats=2)
    return Finding(f"{what}, over the encoder", f"{ours:.1f} s and {theirs:.1f} s", ours / theirs, at_most=target)


def memory(kind, saved, few, many):
    """Both must fill a chunk, which has 8,192 texts or 512 pictures."""
    for_few, for_many = (in_new_process(scoring, saved, inputs).peak_mb for inputs in (few, many))
    what = f"peak memory, {many.stem} {kind} over {few.stem}"
    return Finding(what, f"{for_many:.0f} MB and {for_few:.0f} MB", for_many / for_few, at_most=1.1)


def narrow_encoder(folder):
    """It has as many patches as DINOv2, which would take a quarter of an hour over 10,000 pictures."""
    sizes = {"hidden_size": 64, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 64}
    ViTModel(ViTConfig(patch_size=14, **sizes)).save_pretrained(folder)
    ViTImageProcessorPil().save_pretrained(folder)
    return folder


def of_texts(folder):
    fetch(FOR_TEXTS)
    saved = saved_detector(FOR_TEXTS, write_texts(folder / "train.csv", 2500, seed=0), "texts")
    timed, few, many = (write_texts(folder / f"{count}.csv", count, seed=1) for count in (4000, 10_000, 40_000))
    yield speed("texts to flags", saved, timed, plain_texts, 1.2)
    yield memory("texts", saved, few, many)


def of_pictures(folder):
    fetch(FOR_PICTURES)
    train = write_pictures(folder / "train", 120)
    saved, plain = (saved_detector(FOR_PICTURES, train, scorer, scorer) for scorer in ("views", "whole"))
    yield speed("pictures to flags and maps", saved, write_pictures(folder / "96", 96, first=200), plain_pictures, 1.3)
    added = (saved.stat().st_size - plain.stat().st_size) / 1e6
    yield Finding("MB that patches add to a detector", "DINOv2-small", added, at_most=20)
    small = [write_pictures(folder / str(count), count, 200, (112, 112)) for count in (1000, 10_000)]
    yield memory("pictures", saved_detector(narrow_encoder(folder / "narrow"), small[0], "narrow"), *small)


def findings():
    with tempfile.TemporaryDirectory() as name:
        yield from of_texts(Path(name))
        yield from of_pictures(Path(name))
