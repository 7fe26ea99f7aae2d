"""Networks and batches as people have them, under the detector, Laplace and RGPR."""

import copy

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.neighbors import LocalOutlierFactor
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import pipeline as bo
from pipeline.core.tensors import normal, seeded
from pipeline.datasets.synthetic import two_rings
from pipeline.inference.trained.training import Recipe, train, trained_network
from pipeline.models.mlp import TrainedMLP
from tests.detection.rates import flagged
from tests.helpers import ROOT
from tests.outside.box import Box
from tests.release.record_second import fitted_on_network, points

FIXTURES = ROOT / "tests/fixtures"
RINGS, NEW = two_rings(train_size=100), two_rings(seed=1, test_size=2000)
TRAIN = RINGS.x_train, (RINGS.y_train > 0).long()
SCORERS = ["feature_gp", "rgpr", "laplace", "energy", "confidence", "knn", "block_knn", "mahalanobis"]
SCORERS += ["normalised_mahalanobis", "views", "nearest_cosine", "relative_mahalanobis", "vim", "sngp"]
TOKENS = torch.randint(1, 20, (60, 7), generator=seeded(0))
MASK, LABELS = torch.arange(7) < torch.arange(60)[:, None] % 5 + 3, torch.arange(60) % 3


@pytest.fixture(scope="module")
def network():
    architecture = TrainedMLP(bo.MLP("relu", 2))
    return trained_network(architecture, [2], 2, train(architecture, *TRAIN, 2, Recipe(200, learning_rate=0.01), 0))


@pytest.mark.parametrize(("scorer", "of_the_gap"), [("feature_gp", 0.7), ("views", 0.5)])
def test_on_the_rings_it_flags_the_gap_and_the_far_field_and_keeps_its_rate(network, scorer, of_the_gap):
    detector = bo.NetworkDetector(network, scorer).fit(TRAIN, calibration=RINGS.x_test)
    assert flagged(detector, NEW.x_test) == pytest.approx(0.05, abs=0.03)
    assert flagged(detector, NEW.ood["between"]) > of_the_gap
    assert [flagged(detector, scale * NEW.x_test) for scale in (10, 1e4, 1e12)] == [1, 1, 1]
    assert detector.assess(NEW.x_test)["prediction"].tolist() == network(NEW.x_test.float()).argmax(1).tolist()


def test_negative_logits_and_a_single_logit_keep_the_score_right(network):
    lowered, single = copy.deepcopy(network), copy.deepcopy(network)
    lowered[-1].bias.data -= 1000
    single[-1] = nn.Linear(100, 1)
    single[-1].load_state_dict({name: part.diff(dim=0) for name, part in network[-1].state_dict().items()})
    for altered in (lowered, single):
        detector = bo.NetworkDetector(altered, "feature_gp").fit(TRAIN, calibration=RINGS.x_test)
        assert flagged(detector, NEW.ood["between"]) > 0.7
        assert flagged(detector, 1e4 * NEW.x_test) == 1
        assert detector.assess(TRAIN[0])["prediction"].tolist() == TRAIN[1].tolist()


@pytest.mark.parametrize("scorer", SCORERS)
def test_each_scorer_survives_saving_and_leaves_the_network_alone(tmp_path, network, scorer):
    training = copy.deepcopy(network).train()
    detector = bo.NetworkDetector(training, scorer).fit(DataLoader(TensorDataset(*TRAIN), 30), calibration=RINGS.x_test)
    assert all(part.training and not part._forward_pre_hooks for part in training.modules())
    torch.testing.assert_close(training.state_dict(), network.state_dict())
    assert flagged(detector, NEW.x_test) == pytest.approx(0.05, abs=0.03)
    detector.save(tmp_path / "saved")
    loaded = bo.load_detector(tmp_path / "saved", TrainedMLP(bo.MLP("relu", 2)).build([2], 2))
    pd.testing.assert_frame_equal(loaded.assess(NEW.x_test), detector.assess(NEW.x_test))
    with pytest.raises(bo.InputError, match="pass a network"):
        bo.load_detector(tmp_path / "saved")


@pytest.mark.parametrize("scorer", SCORERS)
def test_each_score_rises_between_the_rings_where_the_network_is_unsure(network, scorer):
    candidates = NEW.ood["between"]
    unsure = candidates[network(candidates.float()).softmax(1).amax(1) < 0.8]
    detector = bo.NetworkDetector(network, scorer).fit(two_rings(2, 1500).x_train, calibration=RINGS.x_test)
    assert len(unsure) > 100
    assert bo.ood_metrics(*(detector.assess(x)["score"] for x in (NEW.x_test, unsure))).auroc > 0.8


@pytest.mark.parametrize("scorer", ["views", "energy", "rgpr", Box()])
def test_drift_keeps_its_level_and_finds_a_few_strangers(tmp_path, network, scorer):
    bo.NetworkDetector(network, scorer).fit(TRAIN, calibration=RINGS.x_test).save(tmp_path / "saved")
    detector = bo.load_detector(tmp_path / "saved", network)
    batches = [*NEW.x_test[:8].split(1), *NEW.x_test[8:].chunk(4)]
    assert sum(detector.drift(batch).p_value <= 0.05 for batch in batches) <= 1
    found = detector.drift(torch.cat([NEW.x_test[:150], NEW.ood["outside"][:60]]))
    assert (found.p_value < 0.001, len(found.columns)) == (True, 100)


def test_a_flagged_input_is_explained_by_its_nearest_training_inputs(network):
    detector, x = bo.NetworkDetector(network).fit(TRAIN, calibration=RINGS.x_test), NEW.ood["between"][:20]
    reasons, flags = detector.explain(x), detector.assess(x)["flag"]
    nearest = torch.cdist(network[:-1](x.float()), network[:-1](TRAIN[0].float())).argmin(1)
    assert (reasons != "").tolist() == flags.tolist()
    assert reasons[flags].str.extract(r"(\d+)")[0].astype(int).tolist() == nearest[flags.tolist()].tolist()


def test_any_outlier_detector_of_scikit_learn_reads_the_features(network):
    detector = bo.NetworkDetector(network, LocalOutlierFactor(5)).fit(TRAIN, calibration=RINGS.x_test)
    peer = LocalOutlierFactor(5, novelty=True).fit(detector.features(TRAIN))
    np.testing.assert_allclose(detector.assess(NEW.x_test)["score"], -peer.score_samples(detector.features(NEW.x_test)))


def test_the_commands_take_a_networks_inputs_as_an_array(cli):
    detector = fitted_on_network("knn")
    detector.save("saved")
    np.save("x.npy", points()[2])
    words = ["saved", "x.npy", "--model", "tests.release.record_second.small_network"]
    assert cli("score", *words, "--out", "scores.csv")[0] == cli("drift", *words)[0] == 0
    pd.testing.assert_frame_equal(pd.read_csv("scores.csv"), detector.assess(points()[2]))
    assert "pass a network" in cli("score", *words[:2])[1]
    assert "no NPZ or NPY file" in cli("score", "saved", "scores.csv", *words[2:])[1]


def test_a_stream_leaves_a_bounded_and_even_sample(network):
    ordered = NEW.x_test[NEW.y_test.argsort()]
    detector = bo.NetworkDetector(network, max_rows=200).fit(iter(ordered.split(50)), calibration=RINGS.x_test)
    assert len(detector._detector.scorer.state["last/inner/x"]) == 200
    kept = detector._detector.representation.state
    assert float((kept["known/places"] < 1000).double().mean()) == pytest.approx(0.5, abs=0.1)
    torch.testing.assert_close(kept["known/features"], detector.features(ordered[kept["known/places"]]).float())


class Masked(nn.Module):
    def __init__(self, batch_first=True):
        super().__init__()
        layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=batch_first)
        self.embed, self.head = nn.Embedding(20, 8), nn.Linear(8, 3)
        self.encoder, self.axis = (
            nn.TransformerEncoder(layer, 3, enable_nested_tensor=batch_first),
            int(not batch_first),
        )

    def forward(self, tokens, mask=None):
        x = self.encoder(self.embed(tokens).transpose(0, self.axis), src_key_padding_mask=~mask)
        return {"logits": self.head((x.transpose(0, self.axis) * mask[..., None]).sum(1) / mask.sum(1, keepdim=True))}


def scores(network, train, x):
    posterior = bo.rgpr(bo.last_layer_laplace(network, train, validation=train), train, validation=train)
    assessed = bo.NetworkDetector(network).fit(train, calibration=x).assess(x)
    return posterior.predict(x).mean, posterior.predict(x).score, torch.tensor(assessed["score"].to_numpy())


@pytest.mark.parametrize("batch_first", [True, False])
def test_a_mask_reaches_the_network_in_any_kind_of_batch_and_padding_counts_for_nothing(batch_first):
    torch.manual_seed(0)
    network, loader = Masked(batch_first).double().eval(), DataLoader(TensorDataset(TOKENS, MASK, LABELS), 25)
    expected = scores(network, loader, (TOKENS, MASK))
    torch.testing.assert_close(expected[0], network(TOKENS, MASK)["logits"].detach())
    padded = {"tokens": nn.functional.pad(TOKENS * MASK, (0, 3)), "mask": nn.functional.pad(MASK, (0, 3))}
    named = {"mask": MASK, "labels": LABELS, "tokens": TOKENS, "text": ["a"] * 60, "idx": torch.arange(60)}
    for data in (named, list(loader), ((TOKENS, MASK), LABELS)):
        torch.testing.assert_close(scores(network, data, padded), expected, rtol=1e-4, atol=1e-6)
    layers = bo.NetworkDetector(network).fit(named, calibration=loader).layers_
    assert layers == [
        f"input of {name}" for name in ("encoder.layers.0", "encoder.layers.1", "encoder.layers.2", "head")
    ]
    with pytest.raises(bo.InputError, match="takes the inputs 'tokens', 'mask'"):
        bo.last_layer_laplace(network, loader).probabilities(TOKENS)


class Pair(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 3))

    def forward(self, a, b, flatten=True):
        return self.body(torch.cat([a, b], 1))


def test_two_inputs_are_one_input_in_two_parts_and_an_index_is_no_input():
    network, x = Pair().double(), normal(seeded(0), 60, 4)
    expected = scores(network.body, (x, LABELS, torch.arange(60)), 2 * x)
    torch.testing.assert_close(scores(network, (*x.chunk(2, 1), LABELS), (2 * x).chunk(2, 1)), expected)


def test_a_compiled_network_that_has_run_gives_the_uncompiled_results(network):
    compiled = torch.compile(copy.deepcopy(network), backend="eager")
    with torch.no_grad():
        compiled(TRAIN[0].float())
    torch.testing.assert_close(scores(compiled, TRAIN, NEW.x_test), scores(network, TRAIN, NEW.x_test))


def test_normalised_images_and_another_resolution():
    torch.manual_seed(0)
    network = nn.Sequential(
        nn.Conv2d(3, 4, 3), nn.ReLU(), nn.Conv2d(4, 4, 3), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 3)
    )
    data = torch.randn(300, 3, 8, 8), torch.arange(300) % 3
    fit = bo.rgpr(bo.last_layer_laplace(network, data), data, validation=data, outliers="smooth_noise")
    assert (fit.probabilities(1e12 * torch.randn(4, 3, 12, 10)) - 1 / 3).abs().max() < 0.01
    kernels = [fit.parts(torch.randn(50, 3, side, side))[1][:, :2].mean(0) for side in (8, 14)]
    torch.testing.assert_close(*kernels, rtol=0.2, atol=0)
    with pytest.raises(bo.InputError, match="batch axis"):
        fit.probabilities(data[0][0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda net: bo.last_layer_laplace(net, (TRAIN[0], torch.ones(100, 2))), "multi-label"),
        (lambda net: bo.NetworkDetector(net, "energy").fit((TRAIN[0], TRAIN[0] > 0), TRAIN), "the default scorer"),
        (lambda net: bo.last_layer_laplace(net, TRAIN).probabilities(TRAIN[0][0]), "batch axis"),
        (lambda net: bo.last_layer_laplace(net, (TOKENS, MASK, LABELS)), "hold a mask"),
        (lambda net: bo.last_layer_laplace(Masked(), {"tokens": TOKENS, "attention_mask": MASK}), "'attention_mask'"),
        (lambda net: bo.last_layer_laplace(net, list(TRAIN[0].split(40))), "array of numbers"),
        (lambda net: bo.NetworkDetector(net).fit(TRAIN), "pass calibration"),
        (lambda net: bo.NetworkDetector(net, "rgpr").fit(iter([TRAIN]), calibration=TRAIN), "not a generator"),
        (lambda net: bo.NetworkDetector(net, "enrgy"), "unknown scorer"),
    ],
)
def test_bad_input_is_named(network, call, message):
    with pytest.raises(bo.InputError, match=message):
        call(network)


def test_hugging_face_classifiers_need_no_wrapper_and_their_blocks_are_found():
    import transformers as hf

    torch.manual_seed(0)
    config = hf.DistilBertConfig(vocab_size=20, dim=8, hidden_dim=16, n_layers=3, n_heads=2, num_labels=3)
    text = hf.DistilBertForSequenceClassification(config).eval()
    rows = [
        {"input_ids": t, "attention_mask": m.long(), "labels": y} for t, m, y in zip(TOKENS, MASK, LABELS, strict=True)
    ]
    loader, batch = DataLoader(rows, 16), hf.BatchEncoding({"input_ids": TOKENS, "attention_mask": MASK.long()})
    torch.testing.assert_close(scores(text, loader, batch)[0].float(), text(**batch).logits.detach())
    layers = bo.NetworkDetector(text).fit(loader, calibration=batch).layers_
    assert layers[:3] == [f"input of distilbert.transformer.layer.{index}" for index in range(3)]

    config = hf.ResNetConfig(
        embedding_size=4, hidden_sizes=[4, 8, 8, 8], depths=[1] * 4, layer_type="basic", num_labels=3
    )
    images, pixels = (
        hf.ResNetForImageClassification(config),
        {"pixel_values": torch.randn(60, 3, 32, 32), "labels": LABELS},
    )
    posterior = bo.rgpr(bo.last_layer_laplace(images, pixels), pixels, validation=pixels, outliers="smooth_noise")
    assert posterior.layers[1:5] == [f"input of resnet.encoder.stages.{index}" for index in range(4)]


def test_a_file_of_format_version_1_gives_the_scores_it_gave():
    network, rows = TrainedMLP(bo.MLP("relu", 2, 8)).build([2], 2), pd.read_csv(FIXTURES / "network-detector-v1.csv")
    assessed = bo.load_detector(FIXTURES / "network-detector-v1.safetensors", network).assess(rows[["a", "b"]])
    pd.testing.assert_frame_equal(assessed, rows[list(assessed)], rtol=1e-7)


def test_a_network_that_was_trained_further_is_refused():
    torch.manual_seed(0)
    network, x = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 3)), torch.randn(200, 4)
    detector = bo.NetworkDetector(network).fit(x[:150], x[150:])
    network.load_state_dict(network.state_dict())
    assert len(detector.assess(x)) == 200
    network(x).sum().backward()
    torch.optim.SGD(network.parameters(), 0.01).step()
    with pytest.raises(bo.InputError, match="weights have changed"):
        detector.assess(x)
