import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import pipeline as bo

QUICK = [
    "stage.settings.runs=1",
    "stage.settings.draws=10",
    "stage.settings.gp_steps=1",
    "stage.settings.other_floors=[]",
]
PIXELS, CLASSES = map(torch.tensor, load_digits(return_X_y=True))
X = PIXELS[CLASSES < 4].float().view(-1, 1, 8, 8) / 16
Y = CLASSES[CLASSES < 4]
TRAIN = (X[:200], Y[:200])
TEST = (X[200:300], Y[200:300])
VALIDATION = (X[300:340], Y[300:340])
OOD = {"nines": PIXELS[CLASSES == 9][:50].float().view(-1, 1, 8, 8) / 16}

pytestmark = pytest.mark.usefixtures("run")


def architecture(outputs=4):
    return nn.Sequential(nn.Flatten(), nn.Linear(64, 12), nn.ReLU(), nn.Dropout(0.1), nn.Linear(12, outputs))


def trained(seed):
    torch.manual_seed(seed)
    network = architecture()
    optimizer = torch.optim.Adam(network.parameters(), 0.02)
    for _ in range(30):
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(TRAIN[0]), TRAIN[1]).backward()
        optimizer.step()
    return network


def aurocs(result):
    return result.metrics.query("metric == 'auroc' and ood_set == 'nines'").set_index("inference")["value"]


def test_a_users_networks_get_the_table_from_python_and_from_a_folder(tmp_path, run):
    networks = [trained(0), trained(1)]
    loader = DataLoader(TensorDataset(*TRAIN), 64)
    result = bo.rgpr_table(networks, loader, TEST, *QUICK, ood=OOD, validation=VALIDATION, track=False)
    assert all(network.training for network in networks)
    with torch.no_grad():
        probabilities = [network.eval()(torch.cat([TEST[0], OOD["nines"]])).double().softmax(1) for network in networks]
    is_ood = np.arange(150) >= 100
    found = aurocs(result)
    assert found["map"] == pytest.approx(np.mean([roc_auc_score(is_ood, -p.amax(1)) for p in probabilities]))
    assert found["ensemble"] == pytest.approx(roc_auc_score(is_ood, -sum(probabilities).amax(1)))
    assert {"laplace", "laplace_noise", "rgpr", "rgpr_noise", "feature_gp"} < set(found.index)
    assert {"fpr95_id_positive_nines", "test_accuracy", "ece"} < set(result.tables["by_set"])
    assert result.metrics["published"].isna().all()

    folder = tmp_path / "mine"
    for name in ("ood", "networks"):
        (folder / name).mkdir(parents=True)
    for name, (x, y) in {"Train": TRAIN, "test": TEST, "validation": VALIDATION}.items():
        np.savez(folder / name, X=x, y=y)
    np.save(folder / "ood/nines.npy", OOD["nines"])
    (folder / "networks/._0.pt").write_bytes(b"left by macOS")
    for place, network in enumerate(networks):
        torch.save(network.state_dict(), folder / f"networks/{place}.pt")
    words = ["experiment=rgpr_table", "dataset.path=mine", f"dataset.network._target_={__name__}.architecture", *QUICK]
    assert aurocs(run(*words)).to_dict() == pytest.approx(found.to_dict())
    with pytest.raises(bo.InputError, match=r"0\.pt does not fit"):
        run(*words, "+dataset.network.outputs=3")
    (folder / "test.npz").unlink()
    with pytest.raises(bo.InputError, match=r"lacks test\.npz"):
        run(*words)


def test_one_network_with_one_logit_on_vectors_has_no_ensemble_and_no_noise():
    def binary(x, y):
        return x.flatten(1).numpy(), (y > 1).long().numpy()

    ood = {"nines": OOD["nines"].flatten(1).double()}
    result = bo.rgpr_table(architecture(1), binary(*TRAIN), binary(*TEST), *QUICK, ood=ood, track=False)
    found = aurocs(result)
    assert {"ensemble", "rgpr_noise", "laplace_noise"}.isdisjoint(found.index)
    assert found["map"] != 0.5
    assert found["map"] == pytest.approx(found["temperature"])
    assert "20 test inputs serve for tuning, and 80 for the table." in result.record.notes


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"networks": []}, "trained torch.nn.Module"),
        ({"networks": "model.pt"}, "trained torch.nn.Module"),
        ({"networks": [architecture(4), architecture(5)]}, "differ in their number of classes"),
        ({"train": TRAIN[0]}, "train needs classes"),
        ({"test": (TEST[0], TEST[1] + 1)}, "test: the networks have 4 classes"),
        ({"test": (TEST[0][:5], TEST[1][:5])}, "at least 10"),
        ({"train": ((16 * TRAIN[0]).long(), TRAIN[1])}, "real numbers"),
        ({"ood": OOD["nines"]}, "under its name"),
        ({"ood": {"mean": OOD["nines"]}}, "rename it"),
        ({"ood": {"flat": OOD["nines"].flatten(1)}}, r"OOD set flat: an input has shape \(64,\)"),
        ({"ood": {"holes": OOD["nines"] / 0}}, "OOD set holes"),
    ],
)
def test_what_cannot_give_a_table_is_named(change, message):
    arguments = {"networks": architecture(), "train": TRAIN, "test": TEST, "ood": OOD} | change
    with pytest.raises(bo.InputError, match=message):
        bo.rgpr_table(**arguments, track=False)
