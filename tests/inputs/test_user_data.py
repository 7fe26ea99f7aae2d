"""Tables and arrays, as an audit reads them."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline import InputError
from pipeline.inputs.tables.spelled_numbers import read_numbers
from pipeline.inputs.user_data import arrays, table
from pipeline.support.text import name_key
from tests.helpers import mixed_table

CLEAN = mixed_table(30)
TEXT = CLEAN.to_csv(index=False)


def workbook_with_title(path):
    with pd.ExcelWriter(path, engine="openpyxl") as writer:
        pd.DataFrame({"About": ["Weighed in January"]}).to_excel(writer, sheet_name="Notes", index=False)
        CLEAN.to_excel(writer, sheet_name="Data", index=False, startrow=2, startcol=1)
        writer.sheets["Data"]["A1"] = "Samples"


SAVED = {
    "clean.csv": lambda path: path.write_text(TEXT, "utf-8"),
    "tabs.tsv": lambda path: CLEAN.to_csv(path, index=False, sep="\t"),
    "german.csv": lambda path: CLEAN.to_csv(path, index=False, sep=";", decimal=",", encoding="cp1252"),
    "marked.csv": lambda path: path.write_text(TEXT, "utf-8-sig", newline="\r\n"),
    "unicode.txt": lambda path: CLEAN.to_csv(path, index=False, sep="\t", encoding="utf-16"),
    "title.csv": lambda path: path.write_text(f"Samples, January\n\n{TEXT}", "utf-8"),
    "gaps.csv": lambda path: path.write_text(TEXT.replace("\n", "\n,,,,,\n\n", 5), "utf-8"),
    "retyped.csv": lambda path: CLEAN.rename(columns=lambda name: f" {name.upper()} ").to_csv(path, index=False),
    "reordered.csv": lambda path: CLEAN.iloc[:, ::-1].to_csv(path),
    "grouped.csv": lambda path: CLEAN.assign(mass=CLEAN["mass"].map("{:,.2f}".format)).to_csv(path, index=False),
    "packed.csv.gz": lambda path: CLEAN.to_csv(path, index=False),
    "packed.csv.bz2": lambda path: CLEAN.to_csv(path, index=False),
    "packed.csv.xz": lambda path: CLEAN.to_csv(path, index=False),
    "packed.csv.zip": lambda path: CLEAN.to_csv(path, index=False),
    "packed.csv.zst": lambda path: path.write_bytes(pa.compress(TEXT.encode(), "zstd", asbytes=True)),
    "lines.jsonl.gz": lambda path: CLEAN.to_json(path, orient="records", lines=True),
    "records": lambda path: CLEAN.to_json(path, orient="records"),
    "table.parquet": lambda path: CLEAN.assign(date=pd.to_datetime(CLEAN["date"])).to_parquet(path),
    "book.xlsx": workbook_with_title,
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_table(tmp_path, name):
    SAVED[name](tmp_path / name)
    data = table(tmp_path / name, "label")
    assert data.x.rename(columns=name_key).to_dict("list") == CLEAN[["mass", "site", "temp delta"]].to_dict("list")
    assert data.y.tolist() == CLEAN["label"].tolist()
    notes = " ".join(data.provenance.notes).lower()
    assert "(dates): 'date'" in notes
    assert "'sample_id'" in notes


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('a,label\n"1,234",x\n"2,500",y\n', "row 2, column 'a': '1,234' may have decimals or thousands"),
        ("a,label\n1,x\n2,y\nabout 3,x\n", "row 4, column 'a': 'about 3' is text among numbers"),
        ("a,b,label\n1,2,x\n3,y\n4,5,x\n", "row 3 has 2 cell"),
        ("k,a,label\np,1,x\nq,2,y\nTotal,3,\n", "row 4 starts with 'Total'"),
        ('a,label\n1,"x\n2,y\n', "quotation mark"),
        ("a,a,label\n1,2,x\n", "more than one column 'a'"),
        ("a,b\n1,2\n", "no column 'label'"),
        ("", "is empty"),
    ],
)
def test_what_is_ambiguous_is_named(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=f"t.csv.*{message}"):
        table(tmp_path / "t.csv", "label")


@pytest.mark.parametrize(("decimal", "expected"), [("point", [1234, 2500]), ("comma", [1.234, 2.5])])
def test_the_decimal_option_settles_a_doubt(tmp_path, decimal, expected):
    (tmp_path / "t.csv").write_text('a,label\n"1,234",x\n"2,500",y\n')
    assert table(tmp_path / "t.csv", "label", decimal=decimal).x["a"].tolist() == expected


@given(st.integers(-(10**9), 10**9), st.sampled_from(".,"), st.sampled_from(["", ",", " ", "'"]))
def test_numbers_survive_their_spelling(cents, mark, group):
    text = f"{cents / 100:,.2f}".replace(",", group)
    if mark == ",":
        text = text.translate(str.maketrans(".,", ",."))
    values = read_numbers(np.array([text, "−１２", "n/a"], object)).values[mark]
    np.testing.assert_array_equal(values, [cents / 100, -12, np.nan])


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("12.5%", 0.125),
        ("(12.5)", -12.5),
        ("12.5-", -12.5),
        ("-$12.5", -12.5),
        ('="12.5"', 12.5),
        ("1,23,456.5", 123456.5),
    ],
)
def test_a_spreadsheets_spelling_gives_its_value(cell, value):
    assert read_numbers(np.array([cell], object)).values["."].tolist() == [value]


def test_a_hidden_sheet_is_passed_over(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx", engine="openpyxl") as writer:
        CLEAN.to_excel(writer, sheet_name="Data", index=False)
        CLEAN[:5].to_excel(writer, sheet_name="Draft", index=False)
        writer.sheets["Draft"].sheet_state = "hidden"
    assert len(table(tmp_path / "t.xlsx", "label").x) == len(CLEAN)


def test_a_target_that_is_empty_throughout_is_refused(tmp_path):
    (tmp_path / "t.csv").write_text("a,label\n1.5,\n2.5,\n")
    with pytest.raises(InputError, match="target is missing in every row"):
        table(tmp_path / "t.csv", "label")


def test_no_row_or_label_changes_silently(tmp_path):
    (tmp_path / "t.csv").write_text("a,label\n1.5,good\n2.5,\n3.5,Good\n4.5,bad\n")
    data = table(tmp_path / "t.csv", "label", held_out="bad")
    assert (data.x["a"].tolist(), data.ood["class bad"]["a"].tolist()) == ([1.5, 3.5], [4.5])
    assert data.provenance.notes == [
        "Left out 1 row(s) without a target: 3. "
        "If a class is spelled like a missing cell, set dataset.not_missing=[NA].",
        "These labels look alike, but count as separate classes: 'Good', 'good'.",
    ]


@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, lambda x: x.astype(">f4")])
def test_arrays_are_flattened_whatever_their_layout(tmp_path, layout):
    x = np.arange(24.0).reshape(4, 2, 3)
    np.savez_compressed(tmp_path / "a.npz", X=layout(x), y=np.array(list("abab")))
    data = arrays(tmp_path / "a.npz")
    np.testing.assert_array_equal(data.x, x.reshape(4, 6))
    assert data.y.tolist() == list("abab")


def test_bad_arrays_are_refused(tmp_path):
    np.savez(tmp_path / "objects.npz", x=np.array([[{}]], dtype=object))
    np.savez(tmp_path / "short.npz", x=np.ones((3, 2)), y=np.ones(2))
    np.save(tmp_path / "whole.npy", np.ones((30, 2)))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "whole.npy").read_bytes()[:-16])
    cases = {
        "objects.npz": "Object arrays cannot be loaded",
        "short.npz": "3 inputs, but 2 targets",
        "cut.npy": "cannot be read",
    }
    for name, message in cases.items():
        with pytest.raises(InputError, match=message):
            arrays(tmp_path / name)
