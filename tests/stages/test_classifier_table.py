import gzip

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from scipy.io import savemat

import pipeline as bo
from pipeline.datasets.image_task import image_task
from pipeline.datasets.images import load_images
from pipeline.detection.scorers.neighbours import NearestNeighbours
from pipeline.inference.trained.training import build_network
from pipeline.models.classifiers import ResNet18
from pipeline.run.results.folder import Record
from pipeline.stages.classifier_table.contenders import ComparisonSettings, Contenders
from tests.helpers import all_runs, mlflow_client

PIXELS = np.random.default_rng(0).integers(0, 256, (60, 3, 32, 32), np.uint8)
LABELS = (np.arange(60) % 10).astype(np.uint8)


def idx(array):
    return gzip.compress(bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes())


@pytest.fixture
def data(tmp_path):
    """Small files in the official formats."""
    root = tmp_path / "data"
    for folder in ("SVHN", "cifar-100-binary", "cifar-10-batches-bin", "LSUN/classroom", "EMNIST/raw"):
        (root / folder).mkdir(parents=True)
    for split in ("train", "test"):
        savemat(
            root / f"SVHN/{split}_32x32.mat",
            {"X": PIXELS.transpose(2, 3, 1, 0), "y": np.where(LABELS, LABELS, 10)[:, None]},
        )
        np.column_stack([LABELS, LABELS + 90, PIXELS.reshape(60, -1)]).tofile(root / f"cifar-100-binary/{split}.bin")
    for name in ("data_batch_1", "test_batch"):
        np.column_stack([LABELS, PIXELS.reshape(60, -1)]).tofile(root / f"cifar-10-batches-bin/{name}.bin")
    Image.new("RGB", (80, 50), (255, 0, 0)).save(root / "LSUN/classroom/a.PNG")
    Image.new("L", (40, 90), 7).save(root / "LSUN/classroom/b.jpg")
    (root / "LSUN/classroom/._a.png").write_bytes(b"left by macOS")
    (root / "EMNIST/raw/emnist-letters-test-images-idx3-ubyte.gz").write_bytes(
        idx(PIXELS[:, 0, :28, :28].swapaxes(1, 2))
    )
    (root / "EMNIST/raw/emnist-letters-test-labels-idx1-ubyte.gz").write_bytes(idx(LABELS + 17))
    return root


def test_loaders_undo_each_formats_layout(data):
    for name, offset in (("svhn", 0), ("cifar10", 0), ("cifar100", 90)):
        images = load_images(name, "train", data, limit=60)
        np.testing.assert_array_equal(images.pixels, PIXELS)
        np.testing.assert_array_equal(images.labels, LABELS + offset)
    np.testing.assert_array_equal(load_images("emnist", "test", data).pixels, PIXELS[:, :1, :28, :28])
    assert load_images("lsun", "test", data).pixels[:, :, 9, 9].tolist() == [[255, 0, 0], [7, 7, 7]]
    with pytest.raises(bo.InputError, match="data_batch_5"):
        load_images("cifar10", "train", data)


@pytest.mark.parametrize(
    ("name", "file"),
    [("svhn", "SVHN/test_32x32.mat"), ("cifar100", "cifar-100-binary/test.bin"), ("lsun", "LSUN/classroom/a.PNG")],
)
@pytest.mark.parametrize("length", [0, 70])
def test_truncated_files_are_named(data, name, file, length):
    (data / file).write_bytes((data / file).read_bytes()[:length])
    with pytest.raises(bo.InputError, match=file):
        load_images(name, "test", data)


def test_validation_and_test_share_no_image_and_absent_sets_are_named(data):
    task = image_task("svhn", data, ["cifar10", "kmnist"])
    assert (
        len(torch.cat([task.validation[0], task.test[0]]).unique(dim=0))
        == len(task.validation[0]) + len(task.test[0])
        == 60
    )
    assert (task.provenance.absent, task.published_sets) == (["kmnist"], ["cifar10", "uniform"])


def test_one_pass_gives_what_the_public_functions_give_at_each_floor():
    x, y = torch.from_numpy(PIXELS / 255).float(), torch.from_numpy(LABELS).long()
    x[:, :, 0] *= 1e-3
    model = ResNet18(2)
    train = (x[:40], y[:40])
    validation = (x[40:50], y[40:50])
    new = x[50:].flip(2)
    network = build_network(model, x.shape[1:], 10, "cpu").eval()
    settings = ComparisonSettings(runs=1, floor=0.001, other_floors=[0.5], inducing_points=4, gp_steps=1)
    outcomes = Contenders(network, model.rgpr_layers, train, validation, {}, settings, seed=3).predict(new)
    laplace = bo.last_layer_laplace(network, train, validation=validation)
    for place, floor in enumerate(settings.floors):
        fit = bo.rgpr(laplace, train, validation=validation, layers=model.rgpr_layers, floor=floor)
        expected = fit.probabilities(new, method="monte_carlo", seed=3)
        torch.testing.assert_close(outcomes["rgpr", place][0].probabilities, expected, atol=1e-5, rtol=0)
    assert not torch.allclose(outcomes["rgpr", 0][0].probabilities, expected, atol=1e-3)
    # As published: the input, and the four stages before any pooling.
    assert [mean.shape[-1] for mean, _ in fit.statistics.values()] == [32, 32, 16, 8, 4]


def test_a_search_of_a_share_of_the_images_takes_that_share_of_the_neighbours():
    x, y = torch.from_numpy(PIXELS / 255).float(), torch.from_numpy(LABELS).long()
    network = build_network(ResNet18(2), x.shape[1:], 10, "cpu").eval()
    settings = ComparisonSettings(inducing_points=4, gp_steps=1, searched=10)
    scorers = {"knn": NearestNeighbours(8)}
    fitted = Contenders(network, "auto", (x[:40], y[:40]), (x[40:], y[40:]), scorers, settings, 0).detectors["knn"]
    assert (len(fitted.scorer.state["x"]), fitted.scorer.neighbours) == (10, 2)


@pytest.mark.parametrize("name", ["svhn", "cifar100"])
def test_column_runs_on_official_formats(cli, tmp_path, data, name):
    words = [f"experiment=rgpr_{name}", "budget=smoke", "budget.test_images=25", "stage.settings.draws=10"]
    words += ["stage.settings.runs=2", "stage.settings.inducing_points=2"]
    metrics = bo.run(*words, "hydra.run.dir=run", track=name == "svhn").metrics
    auroc = metrics[metrics["metric"] == "auroc"].pivot(index="inference", columns="ood_set", values="value")
    assert auroc.shape == (15, 9)
    np.testing.assert_allclose(auroc["mean"], auroc.drop(columns=["mean", "paper_mean", "far_away"]).mean(axis=1))
    record = Record.read(tmp_path / "run")
    assert "Absent OOD sets: none" in record.tables["rgpr_table"]["caption"]
    assert {"CIFAR-10 (%)", "far-away noise (%)", "mean of sets (%)"} < set(
        record.tables["fpr95_id_positive"]["columns"]
    )
    assert record.tables["floors"]["columns"][2:] == ["FPR@95, ID positive (%)", "NLL"]
    networks = pd.read_csv("run/seeds.csv").query("metric == 'auroc' and ood_set == 'mean' and inference == 'knn'")
    row = metrics.query("metric == 'auroc' and ood_set == 'mean' and inference == 'knn'").iloc[0]
    assert networks["network"].tolist() == [0, 1]
    assert (row["value"], row["spread"]) == pytest.approx((networks["value"].mean(), networks["value"].std()))
    table = pd.read_csv("run/tables/rgpr_table.csv", index_col="inference")
    published = table["fpr95_id_positive_paper_mean_published"]
    assert published["rgpr"] == published["rgpr_noise"] > 0
    assert len(pd.read_csv("run/tables/floors.csv")) == 6
    if name == "svhn":
        assert "training_loss/network_2" in all_runs(mlflow_client(tmp_path / "outputs"))[0].data.metrics
