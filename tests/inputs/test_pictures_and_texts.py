"""Folders of pictures and files of texts, as people have them."""

import gzip
import json
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from PIL import ExifTags, Image

import pipeline as bo
from pipeline.inputs.handed_items import items_at
from pipeline.inputs.item import ItemColumns
from pipeline.inputs.pictures import opening
from pipeline.inputs.pictures.picture import Picture
from pipeline.inputs.texts.text import Text

GREYS = np.arange(24 * 10, dtype=np.uint8).reshape(10, 24)
UPRIGHT = Image.fromarray(GREYS).convert("RGB")
TEXTS = ["où est le café, s'il vous plaît?", 'she said "no"; twice', "=1+1", "NA", "12345", "a\ttab | a bar"]


def saved(image, kind="PNG", **options):
    file = BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def turned():
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    return saved(UPRIGHT.rotate(90, expand=True), exif=exif)


def with_alpha():
    return saved(Image.fromarray(np.dstack([0 * GREYS] * 3 + [255 - GREYS])))


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(lambda: saved(UPRIGHT.convert("L")), id="grey"),
        pytest.param(lambda: saved(UPRIGHT.convert("L"), "GIF"), id="palette"),
        pytest.param(lambda: saved(UPRIGHT.convert("CMYK"), "TIFF"), id="CMYK"),
        pytest.param(lambda: saved(Image.fromarray(GREYS.astype(np.uint16) * 257)), id="16 bits"),
        pytest.param(lambda: saved(Image.fromarray(GREYS.astype(np.float32) / 255), "TIFF"), id="floats"),
        pytest.param(lambda: saved(UPRIGHT, "WEBP", lossless=True), id="WebP"),
        pytest.param(with_alpha, id="black ink on nothing"),
        pytest.param(turned, id="EXIF rotation"),
    ],
)
def test_a_picture_is_read_as_a_viewer_shows_it(tmp_path, content):
    path = tmp_path / "named.JPG"
    path.write_bytes(content())
    for given in (path, content(), Image.open(BytesIO(content()))):
        np.testing.assert_allclose(Picture.of(given, 0).content(), np.asarray(UPRIGHT), atol=1)


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        (lambda: b"", "is damaged"),
        (lambda: saved(UPRIGHT.resize((300, 300)), "JPEG")[:900], "cannot be read"),
        (lambda: saved(Image.new("L", (1, 5000))), "limit on their ratio"),
        (lambda: saved(Image.new("1", (1001, 1000))), "the limit is 1,000,000"),
        (lambda: b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "format that cannot be read"),
    ],
)
def test_what_is_wrong_with_a_picture_is_said(monkeypatch, content, fault):
    monkeypatch.setattr(opening, "MOST_PIXELS", 1_000_000)
    with pytest.raises(bo.InputError, match=fault):
        Picture.of(content(), 0).content()


def test_a_folder_gives_its_pictures_in_order_with_their_classes(tmp_path):
    shown = ["loose.png", "test/dogs/d.jpeg", "train/cats/2024/b.PNG", "train/cats/a.png"]
    for name in [*shown, ".git/x.png", "__MACOSX/a.png", "train/cats/._a.png", "Thumbs.db", "train/notes.txt"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(saved(UPRIGHT))
    (tmp_path / "train/loop").symlink_to(tmp_path)
    notes = []
    pictures = list(items_at(Picture, tmp_path, ItemColumns(), notes.append))
    assert [picture.name for picture in pictures] == shown
    assert [picture.label for picture in pictures] == ["", "dogs", "cats", "cats"]
    assert notes == [f"{tmp_path}: passed over 1 file(s) that are no pictures: 'train/notes.txt'"]
    with pytest.raises(bo.InputError, match="holds no texts, only"):
        list(items_at(Text, tmp_path / "test", ItemColumns(), print))


FRAME = pd.DataFrame({"id": range(len(TEXTS)), "Text": TEXTS})
WRITERS = {
    "comma.csv": lambda path: FRAME.to_csv(path, index=False),
    "excel.csv": lambda path: FRAME.to_csv(path, index=False, sep=";", encoding="cp1252"),
    "title.tsv": lambda path: path.write_text("Export\n\n" + FRAME.to_csv(index=False, sep="\t"), "utf-16"),
    "alone.csv": lambda path: FRAME[["Text"]].to_csv(path, index=False),
    "typed.csv": lambda path: path.write_text("\n".join(["text", *TEXTS]), "utf-8"),
    "table.parquet": lambda path: FRAME.to_parquet(path),
    "lines.jsonl": lambda path: path.write_text("\n".join(map(json.dumps, FRAME.to_dict("records")))),
    "lines.jsonl.gz": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "records.json": lambda path: FRAME.to_json(path, orient="records"),
    "indented.json.xz": lambda path: FRAME.to_json(path, orient="records", indent=2, force_ascii=False),
    "strings.json": lambda path: path.write_text(json.dumps(TEXTS)),
    "lines.txt.gz": lambda path: path.write_bytes(gzip.compress("\n".join(TEXTS).encode())),
    "lines.txt": lambda path: path.write_bytes("\r\n".join([*TEXTS, ""]).encode("utf-8-sig")),
    "unicode.txt": lambda path: path.write_text("\n".join(TEXTS), "utf-16"),
    "windows.txt": lambda path: path.write_text("\n".join(TEXTS), "cp1252"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_texts_are_the_same_however_they_are_saved(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert [text.content() for text in items_at(Text, tmp_path / name, ItemColumns("text"), print)] == TEXTS


@pytest.mark.parametrize("top", ["Message", "# Source: a survey\nMessage", "sep=,\nMessage"])
def test_a_single_column_is_not_split_at_its_commas(tmp_path, top):
    texts = [f"hello, number {count}" for count in range(30)]
    (tmp_path / "typed.csv").write_text("\n".join([top, *texts]))
    assert [text.content() for text in items_at(Text, tmp_path / "typed.csv", ItemColumns(), print)] == texts


def test_a_column_without_a_name_holds_no_texts(tmp_path):
    FRAME[["Text"]].to_csv(tmp_path / "indexed.csv")
    assert [text.content() for text in items_at(Text, tmp_path / "indexed.csv", ItemColumns(), print)] == TEXTS


def test_a_table_of_several_columns_needs_the_name_of_one(tmp_path):
    path = tmp_path / "texts.csv"
    FRAME.to_csv(path, index=False)
    for column, message in {None: "name the one with the texts", "body": "has no column 'body'"}.items():
        with pytest.raises(bo.InputError, match=message):
            list(items_at(Text, path, ItemColumns(column), print))


def test_each_shift_changes_what_it_says():
    shifts = Text.of("Where is the next bus stop", 0).shifts()
    assert sorted(shifts["shuffled words"].content().split()) == sorted(["Where", "is", "the", "next", "bus", "stop"])
    assert not any(letter.isascii() for letter in shifts["other script"].content().replace(" ", ""))
    assert Text.of("где", 0).shifts()["other script"].content().isascii()
    assert list(Text.of("hello", 0).shifts()) == ["other script"]
    pixels = np.random.default_rng(0).integers(100, 156, (100, 100, 3), np.uint8)
    shifted = {name: np.asarray(picture.content()) for name, picture in Picture.of(pixels, 0).shifts().items()}
    assert shifted["blur"].std() < pixels.std() / 3
    assert (shifted["noise"].astype(float) - pixels).std() == pytest.approx(25, abs=1)
    assert shifted["darkness"].mean() == pytest.approx(0.15 * pixels.mean(), abs=1)
