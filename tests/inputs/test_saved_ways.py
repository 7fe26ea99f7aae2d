"""One table, saved as people save it, means the same to the audit and to `score`."""

import gzip
import lzma
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pipeline as bo
from pipeline.inputs import compression
from pipeline.inputs.tables.readers.opening import open_rows
from pipeline.inputs.tables.readers.source import ReadOptions
from pipeline.inputs.user_data import arrays, table
from pipeline.run.score import score_file
from tests.helpers import knn_detector

random = np.random.default_rng(0)
ROWS = 60
CLEAN = pd.DataFrame(
    {
        "brand": [*random.choice(["Shell", "Aral", "Total"], ROWS)[:-1].tolist(), "Total"],
        "count": random.integers(0, 2, ROWS),
        "depth": random.normal(0, 3, ROWS).round(2),
        "is_open": random.random(ROWS) < 0.5,
        "lot_id": random.choice([123456789012345678, 123456789012345679], ROWS),
        "price": random.integers(1000, 4000, ROWS),
        "store_id": random.choice(["001", "002", "010"], ROWS),
        "y": random.choice(["u", "v"], ROWS),
    }
)


def saver(change=lambda frame: frame, **options):
    def save(frame, path):
        frame = change(frame)
        if path.suffix == ".parquet":
            frame.to_parquet(path)
        elif path.suffix == ".xlsx":
            # A sheet's numbers have 15 digits, so people keep long codes as text.
            frame.astype({"lot_id": str}).to_excel(path, index=False)
        elif path.suffix == ".npz":
            np.savez(path, **{name: np.array(column.tolist()) for name, column in frame.items()})
        else:
            frame.to_csv(path, index=False, **options)

    return save


def spelled(**spellings):
    return lambda frame: frame.assign(**{name: frame[name].map(spell) for name, spell in spellings.items()})


def grouped(value):
    return f"{value:,}".replace(",", ".")


WAYS = {
    "clean.csv": saver(),
    "german.tsv": saver(spelled(price=grouped), sep="\t", decimal=","),
    "german.csv": saver(spelled(price=grouped), sep=";", decimal=","),
    "words.csv": saver(spelled(is_open={True: "yes", False: "No"})),
    "bits.csv": saver(spelled(is_open=int, count=bool)),
    "decimals.csv": saver(spelled(is_open="{:.4f}".format, store_id=lambda code: f"{int(code):.4f}")),
    "rupees.csv": saver(spelled(price="₹{}".format)),
    "plain.parquet": saver(),
    "typed.parquet": saver(spelled(store_id=int, depth=lambda value: Decimal(f"{value:.2f}"))),
    "text.parquet": saver(lambda frame: frame.astype(str)),
    "coded.parquet": saver(lambda frame: frame.astype({"brand": "category", "lot_id": "Int64", "is_open": "boolean"})),
    "plain.xlsx": saver(),
    "numbered.xlsx": saver(spelled(store_id=int)),
    "columns.npz": saver(),
}


def detector_of(path, target="y", **options):
    return knn_detector(table(path, target, **options), "classification")


def scored(detector, path):
    score_file(detector, path, path.with_name("scores.csv"))
    return pd.read_csv(path.with_name("scores.csv"))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ways")
    for name, save in WAYS.items():
        save(CLEAN, folder / name)
    return folder


@pytest.mark.parametrize("trained_on", WAYS)
def test_every_way_scores_as_the_training_file_does(files, trained_on):
    detector_of(files / trained_on).save(files / "saved")
    detector = bo.load_detector(files / "saved")
    expected = scored(detector._detector, files / trained_on)
    assert detector.feature_names_in_.tolist() == list(CLEAN)[:-1]
    assert expected["flag"].mean() <= 0.05
    for name in WAYS:
        pd.testing.assert_frame_equal(scored(detector._detector, files / name), expected, obj=name)
    for rows in (CLEAN, CLEAN.astype(str), CLEAN.drop(columns="y").to_numpy(), CLEAN.to_dict("records")):
        np.testing.assert_allclose(detector.assess(rows)["score"], expected["score"])


@pytest.mark.parametrize("name", WAYS)
def test_the_audit_reads_the_same_values(files, name):
    x = table(files / name, "y").x
    for column in ("brand", "depth", "price"):
        assert x[column].tolist() == CLEAN[column].tolist()
    for column in ("count", "is_open", "lot_id", "store_id"):
        assert pd.factorize(x[column])[0].tolist() == pd.factorize(CLEAN[column])[0].tolist()


@pytest.mark.parametrize("name", ["german.tsv", "german.csv"])
def test_a_row_alone_is_read_by_the_training_files_decimal_mark(files, tmp_path, name):
    detector = detector_of(files / name)
    row = CLEAN[:1].assign(depth=2)
    WAYS[name](row, tmp_path / name)
    WAYS["clean.csv"](row, tmp_path / "clean.csv")
    pd.testing.assert_frame_equal(scored(detector, tmp_path / name), scored(detector, tmp_path / "clean.csv"))
    saver(spelled(price=grouped))(row, tmp_path / "doubtful.csv")
    with pytest.raises(bo.InputError, match="may have decimals or thousands"):
        scored(detector, tmp_path / "doubtful.csv")


def test_a_decimal_mark_that_shows_late_holds_for_the_early_rows(files, tmp_path):
    # More rows than one chunk has.
    rows = CLEAN.iloc[[0] * 20_001].assign(depth=["1,250"] * 20_000 + ["1,25"])
    rows.to_csv(tmp_path / "late.tsv", sep="\t", index=False)
    schema = table(files / "clean.csv", "y").schema
    with open_rows(tmp_path / "late.tsv", ReadOptions(), schema.names) as source:
        assert source.rows_at_once < 20_000
        assert (source.read(schema)["depth"] == 1.25).all()


def test_an_empty_parquet_row_keeps_its_place(tmp_path):
    rows = CLEAN[["depth", "price", "y"]]
    rows.to_csv(tmp_path / "t.csv", index=False)
    rows.reindex([0, -1, 1]).to_parquet(tmp_path / "gap.parquet", index=False)
    detector = detector_of(tmp_path / "t.csv")
    with_gap = scored(detector, tmp_path / "gap.parquet")
    whole = scored(detector, tmp_path / "t.csv")
    assert with_gap["flag"][1]
    np.testing.assert_allclose(with_gap["score"][[0, 2]], whole["score"][:2])


@pytest.mark.parametrize("values", [["depth", "price"], ["depth"]])
def test_a_header_may_lack_the_names_of_an_index(tmp_path, values):
    CLEAN.set_index(["brand", "y"]).rename_axis([None, None])[values].to_csv(tmp_path / "t.csv")
    assert table(tmp_path / "t.csv").x.to_dict("list") == CLEAN[values].to_dict("list")


def test_unused_columns_do_no_harm(files, tmp_path):
    detector = detector_of(files / "clean.csv")
    far = np.full(ROWS, "10000-01-01", "datetime64[s]")
    odd = pa.Table.from_pandas(CLEAN).append_column("when", pa.array(far))
    odd = odd.append_column("day", pa.array(far.astype("datetime64[D]")))
    odd = odd.append_column("extra", pa.array([{"a": row, "b": [b"\xff"]} for row in range(ROWS)]))
    pq.write_table(odd, tmp_path / "far.parquet")
    # The first is beyond the default limit of Python's CSV reader.
    notes = ["long " * 28_000] + [f"note {row}" for row in range(1, ROWS)]
    CLEAN.assign(note=notes).to_csv(tmp_path / "long.csv", index=False)
    for name in ("far.parquet", "long.csv"):
        pd.testing.assert_frame_equal(scored(detector, tmp_path / name), scored(detector, files / "clean.csv"))
        assert list(table(tmp_path / name, "y").x) == list(CLEAN)[:-1]


def test_a_column_of_vectors_gives_features(tmp_path):
    vectors = random.normal(size=(ROWS, 3))
    rows = pd.DataFrame({"embedding": list(vectors), "y": CLEAN["y"]})
    rows.to_parquet(tmp_path / "t.parquet")
    np.testing.assert_array_equal(table(tmp_path / "t.parquet", "y").x, vectors)
    detector = detector_of(tmp_path / "t.parquet")
    rows.assign(embedding=(vectors + 9).tolist()).to_csv(tmp_path / "far.csv")
    assert scored(detector, tmp_path / "far.csv")["flag"].all()
    rows.assign(embedding=list(vectors[:, :2])).to_parquet(tmp_path / "short.parquet")
    with pytest.raises(bo.InputError, match=r"row 1, column 'embedding'.*not a vector of 3"):
        scored(detector, tmp_path / "short.parquet")


@pytest.mark.parametrize("spelling", ["{} kg", "{}kg", "₹{}", "{} €", "{} °C", "{} m/s²", "EUR {}"])
def test_numbers_with_one_unit_are_numbers_and_another_unit_is_refused(tmp_path, spelling):
    for name, spell in {"t.csv": spelling, "bare.csv": "{}", "other.csv": "{} lb"}.items():
        saver(spelled(price=spell.format))(CLEAN, tmp_path / name)
    assert table(tmp_path / "t.csv", "y").x["price"].tolist() == CLEAN["price"].tolist()
    detector = detector_of(tmp_path / "t.csv")
    pd.testing.assert_frame_equal(scored(detector, tmp_path / "bare.csv"), scored(detector, tmp_path / "t.csv"))
    with pytest.raises(bo.InputError, match=r"row 2, column 'price': '\d+ lb'"):
        scored(detector, tmp_path / "other.csv")


@pytest.mark.parametrize(
    "cells", [["3G", "4G", "5G"], ["1 kg", "500 g", "2 kg"], ["S1", "S2", "S3"], ["5k", "9k", "12"]]
)
def test_codes_and_mixed_units_are_not_numbers(tmp_path, cells):
    CLEAN.assign(kind=cells * 20).to_csv(tmp_path / "t.csv", index=False)
    assert table(tmp_path / "t.csv", "y").x["kind"].tolist() == cells * 20


def test_a_class_named_na_can_be_kept(tmp_path):
    CLEAN.assign(y=["NA", "EU"] * 30).to_csv(tmp_path / "t.csv", index=False)
    assert "dataset.not_missing=[NA]" in table(tmp_path / "t.csv", "y").provenance.notes[-1]
    assert table(tmp_path / "t.csv", "y", not_missing=["NA"]).y.tolist() == ["NA", "EU"] * 30


@pytest.mark.parametrize("name", ["clean.csv", "plain.parquet"])
def test_a_row_that_sums_the_others_is_refused(files, tmp_path, name):
    WAYS[name](pd.concat([CLEAN, CLEAN[-1:].assign(price=CLEAN["price"].sum())]), tmp_path / name)
    for read in (lambda path: table(path, "y"), lambda path: scored(detector_of(files / name), path)):
        with pytest.raises(bo.InputError, match="'Total' and sums the others"):
            read(tmp_path / name)


@pytest.mark.parametrize("target", ["site", None])
@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("site,temp,wind", "a,12,65,3"),
        ("site,temp,note", "a,12,65,"),
        ("site,temp,", "a,12,65"),
        ("site,b,temp", "a,x,1,5"),
    ],
)
def test_cells_split_by_decimal_commas_are_refused(tmp_path, header, row, target):
    (tmp_path / "t.csv").write_text("\n".join([header, *[row, row.replace("1", "2")] * 15]))
    with pytest.raises(bo.InputError, match="split"):
        table(tmp_path / "t.csv", target)


def zeros_in_zip(name):
    def write(path):
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(name, bytes(2**21))

    return write


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: path.write_text("a,b\n1,2\n" + "1," * 2**22 + "1"), "limit of 8,388,608 characters"),
        (lambda path: path.write_text("a,b\n" + "1," * 300_000), "the limit is 250,000"),
        (lambda path: path.write_bytes(gzip.compress(b"1,2\n" * 2**19)), "unpacks to more than its limit"),
        (zeros_in_zip("xl/sheet.xml"), "unpacks to more than its limit"),
        (lambda path: path.write_bytes(lzma.compress(b"1,2\n" * 2**19)), "unpacks to more than its limit"),
        (zeros_in_zip("x.npy"), "unpacks to more than its limit"),
    ],
)
def test_files_past_a_limit_are_refused(tmp_path, monkeypatch, write, message):
    monkeypatch.setattr(compression, "_ALWAYS_ALLOWED_BYTES", 2**20)
    write(tmp_path / "large")
    with pytest.raises(bo.InputError, match=message):
        table(tmp_path / "large")


def test_arrays_score_in_any_shape_and_a_wrong_width_is_refused(tmp_path):
    images = random.normal(size=(ROWS, 4, 3))
    np.savez(tmp_path / "t.npz", x=images, other=images)
    data = arrays(tmp_path / "t.npz")
    assert "x alone gave features" in data.provenance.notes[0]
    detector = knn_detector(data)
    detector.save(tmp_path / "saved")
    expected = scored(detector, tmp_path / "t.npz")["score"]
    np.testing.assert_allclose(bo.load_detector(tmp_path / "saved").assess(images)["score"], expected)
    np.save(tmp_path / "wide.npy", np.ones((2, 13)))
    with pytest.raises(bo.InputError, match="13 features, but training had 12"):
        scored(detector, tmp_path / "wide.npy")
