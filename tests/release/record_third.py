"""Writes what the third release stores. Run it with that release's code: python record_third.py FOLDER."""

import json
import os
import sys
import tarfile
import tempfile
from io import BytesIO
from pathlib import Path

import numpy as np
import transformers as hf
from PIL import Image

import pipeline as bo
from tests import encoders
from tests.helpers import mixed_table
from tests.release.record import interface
from tests.release.record_second import points, public_members, small_network

AUDIT = ["experiment=audit", "budget=smoke", "stage.resamples=20", "stage.baselines=[]", "hydra.run.dir=run"]
AUDIT += ["~models.relu", "~models.erf", "~models.cosine", "dataset.path=rows.csv", "dataset.target=label"]


def new_texts():
    """The last is longer than the encoder's limit."""
    texts = [text for text, _ in encoders.texts(12, 1)]
    return [*texts[:3], encoders.STRANGE, " ".join(texts)]


def new_pictures():
    """A wide one, one of 12 bits, one of floats, and one of two pages."""
    values, pages = np.random.default_rng(0).random((20, 60)), BytesIO()
    wide = Image.fromarray((255 * values).astype(np.uint8))
    wide.save(pages, "TIFF", save_all=True, append_images=[wide.rotate(180)])
    deep = [Image.fromarray((4095 * values).astype(np.uint16)), Image.fromarray(2 * values.astype(np.float32) - 1)]
    return [wide, *deep, pages.getvalue()]


def new_rows():
    return mixed_table(6, seed=1).assign(mass=[2000, 900, 1500, 3000, 10**6, 2500])


def cropping_encoder(folder):
    encoders.picture_encoder(folder)
    hf.BitImageProcessorPil(size={"shortest_edge": 20}, crop_size={"height": 16, "width": 16}).save_pretrained(folder)
    return folder


def first_token_encoder(folder):
    """That release took the mean over tokens, whatever these files said."""
    (encoders.text_encoder(folder) / "1_Pooling").mkdir()
    kinds = {"Transformer": "", "Pooling": "1_Pooling"}
    modules = [
        {"name": kind, "path": path, "type": f"sentence_transformers.models.{kind}"} for kind, path in kinds.items()
    ]
    pooling = {"word_embedding_dimension": 16, "pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}
    (folder / "modules.json").write_text(json.dumps(modules))
    (folder / "1_Pooling/config.json").write_text(json.dumps(pooling))
    (folder / "sentence_bert_config.json").write_text(json.dumps({"max_seq_length": 24}))
    return folder


def record_migrated(folder):
    """What the next format keeps elsewhere: the local GP under the name rbf, and a network's test of drift."""
    rows = mixed_table(40)[["mass", "temp delta"]]
    local = bo.OODDetector("rbf").fit(rows[:30])
    local.save(folder / "rbf.safetensors")
    local.update(rows[30:]).assess(new_rows()).to_csv(folder / "rbf_updated.csv", index=False)
    network = bo.load_detector(folder / "network.safetensors", small_network())
    network.drift(points()[0]).columns.to_csv(folder / "network_drift.csv")


def record(folder):
    def keep(name, detector, inputs):
        detector.save(folder / f"{name}.safetensors")
        detector.assess(inputs).to_csv(folder / f"{name}.csv", index=False)

    texts, pictures = ([one for one, _ in make(80)] for make in (encoders.texts, encoders.pictures))
    keep("texts", bo.NetworkDetector(first_token_encoder(folder / "bert")).fit(texts), new_texts())
    keep("pictures", bo.NetworkDetector(cropping_encoder(folder / "vit")).fit(pictures), new_pictures())
    train, calibration, new = points()
    keep("network", bo.NetworkDetector(small_network()).fit(train, calibration), new)
    keep("table", bo.OODDetector().fit(mixed_table().drop(columns="label"), time="date"), new_rows())
    record_migrated(folder)
    (folder / "interface.json").write_text(json.dumps(interface() | {"members": public_members()}, indent=1) + "\n")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        mixed_table().to_csv("rows.csv", index=False)
        bo.run(*AUDIT, track=False)
        bo.load_detector("run").assess(new_rows()).to_csv(folder / "audit.csv", index=False)
        with tarfile.open(folder / "run.tar.xz", "w:xz") as archive:
            # An installed bayes-ood never reads the model's copy of the code, and the pictures would be most of it.
            archive.add(
                "run", filter=lambda file: None if file.name.endswith((".zip", ".pdf", ".png", ".html")) else file
            )


if __name__ == "__main__":
    record(Path(sys.argv[1]).resolve())
