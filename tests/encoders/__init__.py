"""Tiny encoders that are built from a config, and pictures and texts for them."""

import os
import string
from itertools import cycle, islice
from unittest import mock

import numpy as np
import torch
import transformers as hf
from PIL import Image

from pipeline.encoders.hub import locate
from pipeline.encoders.loading import load_encoder

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
TOPICS = {
    "food": "bread milk soup rice cook eat dinner salt",
    "travel": "train bus ticket hotel trip road plane map",
    "money": "bank card loan pay cash bill coin tax",
}
STRANGE = "zebra quartz violin comet glacier"
COLOURS = {"red": (200, 40, 40), "green": (40, 200, 40), "olive": (130, 130, 40)}


def fetch(name):
    """Into the Hugging Face cache, although the tests run with downloads off."""
    with mock.patch.dict(os.environ, BAYES_OOD_OFFLINE=""):
        load_encoder(locate(name))


def text_encoder(folder, kind="BertModel", seed=0, **config):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *" ".join([*TOPICS.values(), STRANGE]).split()]
    words += [*string.ascii_lowercase, *(f"##{letter}" for letter in string.ascii_lowercase)]
    torch.manual_seed(seed)
    config = hf.BertConfig(vocab_size=len(words), max_position_embeddings=32, **SIZES, **config)
    getattr(hf, kind)(config).save_pretrained(folder)
    hf.BertTokenizer(vocab={word: place for place, word in enumerate(words)}).save_pretrained(folder)
    return folder


def picture_encoder(folder):
    torch.manual_seed(0)
    hf.ViTModel(hf.ViTConfig(image_size=16, patch_size=8, **SIZES)).save_pretrained(folder)
    hf.ViTImageProcessorPil(size={"height": 16, "width": 16}).save_pretrained(folder)
    return folder


def texts(count, seed=0, topics=TOPICS):
    """Each with its topic."""
    random = np.random.default_rng(seed)
    names = islice(cycle(topics), count)
    return [(" ".join(random.choice(topics[name].split(), random.integers(5, 9))), name) for name in names]


def pictures(count, seed=0, colours=COLOURS):
    """Each with the name of its colour."""
    random = np.random.default_rng(seed)
    named_pictures = []
    for name in islice(cycle(colours), count):
        size = random.integers(20, 40, 2)
        pixels = colours[name] + random.normal(0, 8, 3) + random.normal(0, 5, (*size, 3))
        named_pictures.append((Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), name))
    return named_pictures


def picture_folder(folder, count, seed=0, colours=COLOURS):
    for place, (picture, name) in enumerate(pictures(count, seed, colours)):
        (folder / name).mkdir(parents=True, exist_ok=True)
        picture.save(folder / name / f"{place:03}.png")
    return folder
