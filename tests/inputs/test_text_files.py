"""Encodings, compression, quoting and JSON, for tables as for texts."""

import csv
import gzip
import json
import random
import tracemalloc
import zipfile

import pandas as pd
import pytest

from pipeline import InputError
from pipeline.inputs.handed_items import items_at
from pipeline.inputs.item import ItemColumns
from pipeline.inputs.tables.readers import json_records
from pipeline.inputs.tables.readers.opening import open_rows
from pipeline.inputs.tables.readers.source import ReadOptions
from pipeline.inputs.text_file import TextFile
from pipeline.inputs.texts.text import Text
from pipeline.inputs.user_data import table

QUESTIONS = [f"where is card {number}" for number in range(100)]


def read_texts(path, column="text", **options):
    return list(items_at(Text, path, ItemColumns(column, options=ReadOptions(**options)), print))


def contents(path, column="text", **options):
    return [text.content() for text in read_texts(path, column, **options)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("lines_before", [0, 1100])
def test_an_accent_is_read_wherever_it_first_stands(tmp_path, encoding, lines_before):
    (tmp_path / "t.csv").write_text("a,b\n" + f"1.5,{'xy' * 500}\n" * lines_before + "2,é ° €\n", encoding)
    data = table(tmp_path / "t.csv")
    assert data.x["b"].iloc[-1] == "é ° €"
    assert ("Windows-1252" in " ".join(data.provenance.notes)) == (encoding == "cp1252")


@pytest.mark.parametrize("text", ["the °C", "the →", "² %", "👍"])
def test_short_utf8_is_not_taken_for_windows_1252(tmp_path, text):
    (tmp_path / "t.txt").write_text(text, "utf-8")
    assert contents(tmp_path / "t.txt") == [text]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("shift", range(3))
def test_a_large_file_is_read_wherever_the_sample_cuts_it(tmp_path, encoding, shift):
    text = "a" * shift + ("你好世界" * 250 + "\n") * 600
    (tmp_path / "t.txt").write_text(text, encoding, newline="")
    assert TextFile(tmp_path / "t.txt").read() == text


LINE_FORMS = {
    "t.csv": ("number,text", "1,{}"),
    "t.csv.gz": ("number,text", "1,{}"),
    "t.txt": ("first", "{}"),
    "t.jsonl": ('{"text": "first"}', '{{"text": "{}"}}'),
}


@pytest.mark.parametrize("name", LINE_FORMS)
@pytest.mark.parametrize(("byte", "fault"), [(b"\xe9", "a byte"), (b"\x81", "a byte"), (b"\0", "a NUL character")])
@pytest.mark.parametrize("number", [2, 1200])
def test_a_stray_byte_is_refused_with_its_line(tmp_path, name, byte, fault, number):
    first, form = LINE_FORMS[name]
    # Over a megabyte, with its only accents in the middle.
    texts = ["word " * 200] * 1200
    texts[600] = "café in Zürich"
    lines = [first.encode(), *(form.format(text).encode() for text in texts)]
    lines[number - 1] = lines[number - 1].replace(b"word", b"wo" + byte, 1)
    content = b"\n".join(lines)
    (tmp_path / name).write_bytes(gzip.compress(content, 1) if name.endswith(".gz") else content)
    with pytest.raises(InputError, match=f"{name} has {fault} in line {number}\\b.*option encoding"):
        read_texts(tmp_path / name)


def test_a_table_with_a_stray_byte_is_refused_too(tmp_path):
    (tmp_path / "t.csv").write_bytes("a,b\n1,é\n2,ü\n3,".encode() + b"\x92\n")
    with pytest.raises(InputError, match="a byte in line 4 that is no UTF-8, at character 3"):
        table(tmp_path / "t.csv")


def test_another_encoding_is_refused_until_it_is_named(tmp_path):
    texts = ["где моя карта", "привет мир"]
    (tmp_path / "t.csv").write_text("\n".join(["text", *texts]), "cp1251")
    with pytest.raises(InputError, match=r"line 2.*option encoding"):
        read_texts(tmp_path / "t.csv")
    with pytest.raises(InputError, match="option encoding names none: 'russian'"):
        read_texts(tmp_path / "t.csv", encoding="russian")
    assert contents(tmp_path / "t.csv", encoding="cp1251") == texts


def test_a_folders_files_take_the_encoding_and_their_faults_have_no_path(tmp_path):
    (tmp_path / "a.txt").write_text("first\nгде моя карта", "cp1251", newline="")
    with pytest.raises(InputError, match=r"^has a byte in line 2"):
        contents(tmp_path)
    assert contents(tmp_path, encoding="cp1251") == ["first\nгде моя карта"]


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip"])
def test_a_compressed_file_that_is_cut_off_is_named(tmp_path, suffix):
    path = tmp_path / f"t.csv.{suffix}"
    pd.DataFrame({"text": QUESTIONS}).to_csv(path, index=False)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match=f"{suffix} cannot be read"):
        read_texts(path)


def test_an_archive_must_hold_one_file(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("train.csv", "text\nhello")
        archive.writestr("__MACOSX/._train.csv", "")
    assert contents(tmp_path / "t.zip") == ["hello"]
    with zipfile.ZipFile(tmp_path / "t.zip", "a") as archive:
        archive.writestr("test.csv", "text\nhello")
    with pytest.raises(InputError, match="archive of 2 files"):
        read_texts(tmp_path / "t.zip")


@pytest.mark.parametrize("delimiter", "\t|;")
@pytest.mark.parametrize("columns", [["text", "label"], ["id", "text"], ["id", "text", "label"]])
@pytest.mark.parametrize(
    "quoting_texts",
    [
        {10: '"Top up" fails', 30: '"Pending" for days'},
        {10: '"never closed', 30: '"nor is this, I think'},
        {10: '"opens here', 30: 'and closes at 5"'},
        {10: '"', 30: '"', 50: '"all of it"'},
        {99: '"at the very end'},
    ],
)
def test_a_file_without_quoting_keeps_its_rows_and_quotation_marks(tmp_path, delimiter, columns, quoting_texts):
    texts = [quoting_texts.get(number, text) for number, text in enumerate(QUESTIONS)]
    rows = pd.DataFrame({"id": map(str, range(100)), "text": texts, "label": "a"})[columns]
    (tmp_path / "t.tsv").write_text("\n".join(map(delimiter.join, [columns, *rows.to_numpy()])))
    assert contents(tmp_path / "t.tsv") == texts


def test_a_table_without_quoting_is_read_so_however_late_that_shows(tmp_path):
    sizes = ["small"] * 300 + ['"XL', 'or 5"', "small"]
    lines = [f"{number / 7:.2f}\t{size}" for number, size in enumerate(sizes)]
    (tmp_path / "t.tsv").write_text("\n".join(["Export", "", "mass\tsize", *lines]))
    data = table(tmp_path / "t.tsv")
    assert data.x["size"].tolist() == sizes
    assert "read quotation marks as part of their cells" in data.provenance.notes[0]


@pytest.mark.parametrize("delimiter", "\t;,")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("columns", [["text"], ["text", "label"], ["id", "text"]])
def test_quoted_texts_come_back_with_the_numbers_of_their_rows(tmp_path, delimiter, quoting, columns):
    generator = random.Random(0)
    pieces = ["my card", '"lost"', "no, thanks", "a; b", "a\tb", "one\ntwo", "Dear all,\n\nhello\r\nagain"]
    for _ in range(15):
        used = generator.sample(pieces, 3)
        texts = [" ".join(generator.choices(used, k=3)) for _ in range(generator.choice([5, 120]))]
        rows = pd.DataFrame({"id": range(len(texts)), "text": texts, "label": "a"})[columns]
        rows.to_csv(tmp_path / "t.csv", sep=delimiter, quoting=quoting, index=False)
        read = read_texts(tmp_path / "t.csv")
        assert [text.content() for text in read] == texts
        assert [text.place for text in read] == list(range(2, len(texts) + 2))


def test_a_tab_in_every_quoted_text_is_no_delimiter(tmp_path):
    (tmp_path / "t.csv").write_text("id,text\n" + '1,"title\tbody"\n' * 5)
    assert contents(tmp_path / "t.csv") == ["title\tbody"] * 5


def test_a_text_of_two_lines_may_have_the_commas_of_two_rows(tmp_path):
    (tmp_path / "t.csv").write_text('id,text\n1,plain\n2,"Hello\nyou, there"\n3,plain\n')
    assert contents(tmp_path / "t.csv") == ["plain", "Hello\nyou, there", "plain"]


def test_a_message_counts_rows_and_not_lines(tmp_path):
    (tmp_path / "t.csv").write_text('a,note\n1,"two\nlines"\n2,x\n3,y\nabout 4,z\n')
    with pytest.raises(InputError, match="row 5, column 'a'"):
        table(tmp_path / "t.csv")


def test_json_records_keep_long_codes_late_keys_and_vectors(tmp_path):
    codes = [123456789012345678, 123456789012345679, None]
    records = [{"lot_id": codes[number % 3], "point": [number / 7, 0.1]} for number in range(4200)]
    records[-1]["late"] = 0.30000000000000004
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, records)))
    x = table(tmp_path / "t.jsonl").x
    assert x["lot_id"].tolist()[:3] == ["123456789012345678", "123456789012345679", ""]
    assert x["point[0]"].tolist() == [number / 7 for number in range(4200)]
    assert x["late"].dropna().to_dict() == {4200: 0.30000000000000004}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"text": "a"}\n\n{"text": "b"\n{"text": "c"}', "line 3 is no JSON object"),
        ('{"text": "a"}\n5', "line 2 is no JSON object"),
        ('[{"text": "a"}, 5]', "entry 2 is no JSON object"),
        ('[{"text": "a"}, {"te', "is no JSON array"),
        ('{"text": {"0": "a", "1": "b"}}', "is one JSON object"),
        ('{"data": [{"text": "a"}]}', "is one JSON object"),
    ],
)
def test_json_that_holds_no_records_is_named(tmp_path, content, message):
    (tmp_path / "t.json").write_text(content)
    with pytest.raises(InputError, match=message):
        read_texts(tmp_path / "t.json", column=None)


def peak_memory_of_reading(path):
    tracemalloc.start()
    try:
        with open_rows(path, ReadOptions(), ["text"]) as source:
            source.rows_at_once = 256
            for _ in source.chunks([0]):
                pass
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("header", "form"), [("id,text\n", '1,"{}"\n'), ("", '{{"text": "{}"}}\n')])
def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch, header, form):
    monkeypatch.setattr(json_records, "_LINES_AT_ONCE", 256)
    line = form.format("word " * 400)
    for name, rows in {"small": 1500, "large": 6000}.items():
        (tmp_path / name).write_text(header + line * rows)
    assert peak_memory_of_reading(tmp_path / "large") < 1.2 * peak_memory_of_reading(tmp_path / "small")
