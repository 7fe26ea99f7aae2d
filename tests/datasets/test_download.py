import tarfile
import zipfile
from dataclasses import replace

import pytest

import pipeline as bo
from pipeline.datasets.download import Remote, download
from pipeline.support.errors import DataUnavailableError


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def pack(archive, file, members):
    """An archive in which each of the members is a copy of the file."""
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive, "w") as opened:
            for member in members:
                opened.write(file, member)
    else:
        with tarfile.open(archive, "w:gz") as opened:
            for member in members:
                opened.add(file, member)


def test_download_moves_on_to_a_good_mirror(tmp_path, web):
    download([web("missing/", "is-busy/", "wrong/", "")], tmp_path / "data")
    assert contents(tmp_path / "data") == {"a.bin": b"right"}


@pytest.mark.parametrize("fault", ["stalls", "stalls-midway", "breaks-off", "is-busy"])
def test_a_download_that_fails_once_is_tried_again(tmp_path, web, fault):
    # Without a checksum, nothing else would notice half a file.
    download([replace(web(f"{fault}/once/"), md5=None)], tmp_path / "data")
    assert contents(tmp_path / "data") == {"a.bin": b"right"}


def test_failed_download_leaves_nothing(tmp_path, web):
    with pytest.raises(DataUnavailableError, match=r"Timeout.*wrong checksum"):
        download([web("", name="b.bin"), web("stalls/", "wrong/")], tmp_path / "data")
    assert not (tmp_path / "data").exists()


def test_offline_mode_downloads_nothing(tmp_path, web, monkeypatch):
    monkeypatch.setenv("BAYES_OOD_OFFLINE", "1")
    with pytest.raises(DataUnavailableError, match="BAYES_OOD_OFFLINE"):
        download([web("")], tmp_path / "data")


@pytest.mark.parametrize("name", ["set.zip", "set.tar.gz"])
def test_archives_give_the_named_members_alone_and_replace_no_file(tmp_path, web, name):
    pack(tmp_path / "web" / name, tmp_path / "web/a.bin", ["set/wanted", "set/wanted.old", "set/other", "set/present"])
    (tmp_path / "data").mkdir()
    (tmp_path / "data/present").write_bytes(b"the user's")
    download([web("", name=name, members=("set/wanted", "set/present"))], tmp_path / "data")
    assert contents(tmp_path / "data") == {"wanted": b"right", "present": b"the user's"}


@pytest.mark.parametrize("name", ["set.zip", "set.tar.gz"])
@pytest.mark.parametrize("fault", ["incomplete", "truncated"])
def test_a_faulty_archive_of_the_users_is_named_and_nothing_is_unpacked(tmp_path, name, fault):
    (tmp_path / "file").write_bytes(bytes(range(256)))
    folder = tmp_path / "data"
    folder.mkdir()
    if fault == "incomplete":
        pack(folder / name, tmp_path / "file", ["set/first"])
    else:
        pack(folder / name, tmp_path / "file", ["set/first", "set/second"])
        (folder / name).write_bytes((folder / name).read_bytes()[:-100])
    with pytest.raises(bo.InputError, match=f"{name} is damaged, or is another archive"):
        download([Remote((), name, None, ("set/first", "set/second"))], folder)
    assert list(contents(folder)) == [name]


def test_a_link_in_an_archive_is_not_followed(tmp_path):
    (tmp_path / "elsewhere").write_bytes(b"not of the set")
    (tmp_path / "link").symlink_to(tmp_path / "elsewhere")
    pack(tmp_path / "set.tar.gz", tmp_path / "link", ["set/wanted"])
    with pytest.raises(bo.InputError, match="set/wanted is no plain file"):
        download([Remote((), "set.tar.gz", None, ("set/wanted",))], tmp_path / "data")
    assert not (tmp_path / "data").exists()
