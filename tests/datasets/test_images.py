import gzip
import shutil
import tarfile
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from scipy.io import savemat

import pipeline as bo
from pipeline.datasets import adbench
from pipeline.datasets.image_task import image_task
from pipeline.datasets.images import load_images
from pipeline.datasets.sources import IMAGE_SETS, ImageSet, Split, label_of
from pipeline.datasets.split_mnist import split_mnist
from pipeline.support.errors import DataUnavailableError
from tests.helpers import ROOT

SAMPLE = ROOT / "data" / "sample"


@pytest.fixture
def images_file(tmp_path):
    shutil.copytree(SAMPLE / "MNIST", tmp_path / "MNIST")
    return tmp_path / "MNIST/raw/t10k-images-idx3-ubyte.gz"


@pytest.mark.parametrize("name", ["t10k-images-idx3-ubyte", "t10k-images.idx3-ubyte", "t10k-images-idx3-ubyte.gz"])
def test_unpacked_files_give_the_same_images(tmp_path, images_file, name):
    packed = load_images("mnist", "test", tmp_path)
    content = gzip.decompress(images_file.read_bytes())
    images_file.unlink()
    images_file.with_name(name).write_bytes(content)
    assert load_images("mnist", "test", tmp_path).provenance == packed.provenance
    assert not packed.provenance.is_sample
    assert packed.labels[:5].tolist() == [7, 2, 1, 0, 4]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content[:5000], "truncated"),
        (lambda content: gzip.decompress(content)[:-1], "truncated"),
        (lambda content: gzip.decompress(content)[:9], "truncated"),
        (lambda content: b"<html>Not found</html>", "not an IDX file"),
    ],
)
def test_damaged_file_is_named_and_not_replaced_by_the_sample(tmp_path, images_file, damage, message):
    images_file.write_bytes(damage(images_file.read_bytes()))
    with pytest.raises(bo.InputError, match=f"t10k-images.*{message}"):
        load_images("mnist", "test", tmp_path)


def test_missing_data_fall_back_on_the_sample_unless_forbidden(tmp_path):
    provenance = load_images("mnist", "train", tmp_path).provenance
    assert provenance.is_sample
    assert str(tmp_path / "MNIST" / "raw") in provenance.notes[0]
    with pytest.raises(DataUnavailableError, match="train-images"):
        load_images("mnist", "train", tmp_path, require_full=True)
    assert sum(path.stat().st_size for path in SAMPLE.rglob("*")) < 2e6


def test_split_mnist_tasks_partition_the_test_set():
    data = split_mnist(SAMPLE, task=2, train_size=100)
    assert len(data.x_test) + sum(len(x) for name, x in data.ood.items() if name.startswith("split")) == 2000
    assert (data.x_train.shape, data.x_train.max(), data.has_labels) == ((100, 784), 1, True)


def read_npz(paths):
    with np.load(paths[0]) as arrays:
        return arrays["images"], arrays["labels"]


def test_one_entry_adds_an_image_set(tmp_path, web, monkeypatch):
    np.savez(tmp_path / "web/shapes.npz", images=np.full((20, 1, 28, 28), 51, np.uint8), labels=np.arange(20) % 3)
    split = Split(("shapes.npz",), (web("", name="shapes.npz"),))
    entry = ImageSet("Simple Shapes", "Shapes", read_npz, {"train": split, "test": split}, classes=3)
    monkeypatch.setitem(IMAGE_SETS, "shapes", entry)

    task = image_task("shapes", tmp_path / "data", ood_sets=["lsun"])
    assert (task.classes, len(task.train[0]), task.provenance.absent) == (3, 20, ["lsun"])
    noise = {"uniform": "uniform noise", "far_away": "far-away noise"}
    assert task.labels == {"shapes": "Simple Shapes", "lsun": "LSUN"} | noise

    shutil.copytree(SAMPLE / "MNIST", tmp_path / "data/MNIST")
    against_mnist = image_task("mnist", tmp_path / "data", ood_sets=["shapes"], train_limit=10, test_limit=10)
    assert against_mnist.ood["shapes"].unique().tolist() == pytest.approx([0.2])
    assert (label_of("shapes"), label_of("no_image_set")) == ("Simple Shapes", "no_image_set")


def test_lsun_as_its_makers_give_it_gets_advice_to_export_it(tmp_path):
    (tmp_path / "LSUN/classroom_val_lmdb").mkdir(parents=True)
    (tmp_path / "LSUN/classroom_val_lmdb/data.mdb").touch()
    with pytest.raises(DataUnavailableError, match=r"LMDB folder.*data\.py export"):
        load_images("lsun", "test", tmp_path)


def test_one_download_serves_both_splits_of_an_archive(tmp_path, web, monkeypatch):
    with tarfile.open(tmp_path / "web/cifar-100-binary.tar.gz", "w:gz") as archive:
        for split in ("train", "test"):
            (tmp_path / split).write_bytes(bytes([0, len(split), *[7] * 3072]))
            archive.add(tmp_path / split, f"cifar-100-binary/{split}.bin")
    splits = IMAGE_SETS["cifar100"].splits
    for name, split in splits.items():
        served = web("", name=split.remotes[0].name, members=split.remotes[0].members)
        monkeypatch.setitem(splits, name, replace(split, remotes=(served,)))
    assert load_images("cifar100", "train", tmp_path / "data").labels.tolist() == [5]
    (tmp_path / "web/cifar-100-binary.tar.gz").unlink()
    assert load_images("cifar100", "test", tmp_path / "data").labels.tolist() == [4]


def test_files_load_where_users_and_torchvision_put_them(tmp_path):
    (tmp_path / "EMNIST/raw").mkdir(parents=True)
    with zipfile.ZipFile(tmp_path / "EMNIST/raw/gzip.zip", "w") as archive:
        images = bytes([0, 0, 8, 3, 0, 0, 0, 1, 0, 0, 0, 28, 0, 0, 0, 28]) + bytes(784)
        for name, content in {"images-idx3": images, "labels-idx1": bytes([0, 0, 8, 1, 0, 0, 0, 1, 26])}.items():
            archive.writestr(f"gzip/emnist-letters-test-{name}-ubyte.gz", gzip.compress(content))
    assert load_images("emnist", "test", tmp_path).labels.tolist() == [25]
    savemat(tmp_path / "test_32x32.mat", {"X": np.zeros((32, 32, 3, 2), np.uint8), "y": [[10], [3]]})
    assert load_images("svhn", "test", tmp_path).labels.tolist() == [0, 3]


def test_adbench_sets_are_fetched_until_one_fails(tmp_path, web, monkeypatch):
    np.savez(tmp_path / "web/2_annthyroid.npz", X=np.eye(4), y=[0, 0, 1, 0])
    np.savez(tmp_path / "web/45_wine.npz", X=np.eye(4), y=[0, 0, 1, 0])
    monkeypatch.setattr(adbench, "MIRRORS", web("").mirrors)
    data = adbench.adbench(tmp_path, ["2_annthyroid", "45_wine"])
    assert data.read("2_annthyroid")[1].tolist() == [False, False, True, False]
    assert data.provenance.absent == ["45_wine"]
    assert "wrong checksum" in data.provenance.notes[0]
