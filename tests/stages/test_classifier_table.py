import gzip
import hashlib

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from scipy.io import savemat

import pipeline as bo
from pipeline.datasets.checkpoints import CHECKPOINTS
from pipeline.datasets.download import Remote
from pipeline.datasets.image_task import conform, image_task
from pipeline.datasets.images import load_images
from pipeline.detection.scorers.neighbours import NearestNeighbours
from pipeline.inference.trained.training import build_network
from pipeline.models.cifar_resnet import CifarResNet
from pipeline.models.classifiers import ResNet18
from pipeline.run.results.folder import Record
from pipeline.stages.classifier_table.contenders import ComparisonSettings, Contenders, ReleasedSettings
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


def test_a_stand_in_serves_under_its_own_name_and_only_where_the_set_is_absent(data):
    (data / "stand_ins").mkdir()
    np.savez(data / "stand_ins/svhn_subset.npz", images=PIXELS[:7].transpose(0, 2, 3, 1))
    assert image_task("cifar10", data, ["svhn"], train_limit=60).published_sets == ["svhn", "uniform"]
    (data / "SVHN/test_32x32.mat").unlink()
    task = image_task("cifar10", data, ["svhn"], train_limit=60)
    assert (task.provenance.absent, task.published_sets) == (["svhn"], ["svhn_subset", "uniform"])
    np.testing.assert_allclose(255 * task.ood["svhn_subset"], PIXELS[:7], atol=1e-4)


def test_ood_images_are_a_random_part_grey_by_the_mean_and_resized_whole(data):
    task = image_task("svhn", data, ["cifar10"], ood_limit=10)
    taken = [
        place
        for place in range(60)
        if (task.ood["cifar10"] == torch.from_numpy(PIXELS[place]) / 255).flatten(1).all(1).any()
    ]
    assert len(taken) == 10
    assert max(taken) > 30
    np.testing.assert_allclose(255 * conform(torch.from_numpy(PIXELS), (1, 32, 32))[:, 0], PIXELS.mean(1), atol=1e-3)
    wide = Image.new("L", (320, 32))
    wide.paste(255, (0, 0, 40, 32))
    wide.save(data / "LSUN/classroom/0.png")
    assert load_images("lsun", "test", data).pixels[0, 0, 0, [0, 16]].tolist() == [255, 0]


def test_the_released_rows_divide_by_the_means_and_tune_nothing():
    x, y = torch.from_numpy(PIXELS[:, 0, :2, :2] / 255).flatten(1), torch.from_numpy(LABELS).long()
    x[:40, 0] = 0
    network = torch.nn.Sequential(torch.nn.Linear(4, 5), torch.nn.ReLU(), torch.nn.Linear(5, 10)).double()
    settings = ComparisonSettings(runs=1, inducing_points=4, gp_steps=1, released=ReleasedSettings(7, [2, 0], [0, 3]))

    def latents(validation):
        outcomes = Contenders(network, ["1"], (x[:40], y[:40]), validation, None, {}, settings, 0).predict(x[50:])
        return {name: runs[0].latent for (name, _), runs in outcomes.items() if name.endswith("released")}

    def kernel(h):
        mean = h[:40].mean(0)
        return ((h[50:] - mean) / torch.where(mean == 0, 1, mean)).abs().pow(3).mean(1).detach() / 3

    found = latents((x[40:50], y[40:50]))
    added = {name: (latent.variance - found["laplace_released"].variance)[:, 0] for name, latent in found.items()}
    torch.testing.assert_close(added["rgpr_released"], 2 * kernel(x))
    torch.testing.assert_close(added["rgpr_noise_released"], 3 * kernel(network[:2](x)))
    assert torch.equal(latents((x[:10], y[1:11]))["rgpr_released"].spread, found["rgpr_released"].spread)


def test_the_cifar10_column_takes_checkpoints_and_sets_no_published_mean_beside_other_sets(run, data, monkeypatch):
    path = data / "checkpoints/small.th"
    path.parent.mkdir()
    torch.save({"state_dict": torch.nn.DataParallel(CifarResNet(8)).state_dict()}, path)
    monkeypatch.setitem(CHECKPOINTS, 8, Remote((), path.name, hashlib.md5(path.read_bytes()).hexdigest()))
    (data / "SVHN/test_32x32.mat").unlink()
    words = ["budget=smoke", "budget.test_images=10", "stage.checkpoints=[8]", "stage.recipe.epochs=9"]
    result = run("experiment=rgpr_cifar10", *words, "stage.settings.runs=1", "stage.settings.inducing_points=2")
    assert "stage.recipe.epochs has no effect, as the public networks are trained already." in result.record.notes
    assert "resnet8" in result.record.data_hashes
    assert result.metrics.query("ood_set == 'paper_mean'")["published"].isna().all()
    assert not (result.folder.parents[1] / "networks").exists()


def test_one_pass_gives_what_the_public_functions_give_at_each_floor():
    x, y = torch.from_numpy(PIXELS / 255).float(), torch.from_numpy(LABELS).long()
    x[:, :, 0] *= 1e-3
    model = ResNet18(2)
    train = (x[:40], y[:40])
    validation = (x[40:50], y[40:50])
    new = x[50:].flip(2)
    network = build_network(model, x.shape[1:], 10, "cpu").eval()
    settings = ComparisonSettings(runs=1, floor=0.001, other_floors=[0.5], inducing_points=4, gp_steps=1)
    outcomes = Contenders(network, model.rgpr_layers, train, validation, None, {}, settings, seed=3).predict(new)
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
    fitted = Contenders(network, "auto", (x[:40], y[:40]), (x[40:], y[40:]), None, scorers, settings, 0).detectors[
        "knn"
    ]
    assert (len(fitted.scorer.state["x"]), fitted.scorer.neighbours) == (10, 2)


@pytest.mark.parametrize("name", ["svhn", "cifar100"])
def test_column_runs_on_official_formats(cli, tmp_path, data, name):
    words = [f"experiment=rgpr_{name}", "budget=smoke", "budget.test_images=25", "stage.settings.draws=10"]
    words += ["stage.settings.runs=2", "stage.settings.inducing_points=2"]
    metrics = bo.run(*words, "hydra.run.dir=run", track=name == "svhn").metrics
    auroc = metrics[metrics["metric"] == "auroc"].pivot(index="inference", columns="ood_set", values="value")
    assert auroc.shape == (16, 9)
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
