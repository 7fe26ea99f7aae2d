"""Networks that end in anything, and batches that hide their padding or their axes."""

import copy
import warnings

import numpy as np
import pandas as pd
import pytest
import torch
import transformers as hf
from torch import nn
from torch.utils.data import DataLoader

import pipeline as bo
from pipeline.core.tensors import normal, seeded
from pipeline.networks.activations import TappedNetwork

X, HELD_OUT, NEW = (normal(seeded(seed), 200, 4).float() for seed in range(3))
TOKENS = torch.randint(3, 20, (120, 12), generator=seeded(0))
LENGTHS = torch.arange(120) % 7 + 6
MASK = (torch.arange(12) < LENGTHS[:, None]).long()
TEXTS = {"input_ids": TOKENS * MASK, "attention_mask": MASK}
SMALL = {"vocab_size": 20, "hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}


@pytest.fixture(autouse=True)
def fixed_weights():
    torch.manual_seed(0)


def mlp(outputs=3, activation=nn.ReLU):
    return nn.Sequential(nn.Linear(4, 16), activation(), nn.Linear(16, 16), activation(), nn.Linear(16, outputs))


def fitted(network, train=X, calibration=HELD_OUT, scorer="views", **options):
    return bo.NetworkDetector(network, scorer, **options).fit(train, calibration)


def rows_of(batch, rows):
    return {name: tensor[rows] for name, tensor in batch.items()}


def on_texts(network, texts=TEXTS, **options):
    return fitted(network.eval(), rows_of(texts, slice(80)), rows_of(texts, slice(80, None)), **options)


def padded(batch, length, token=0):
    fill = {"input_ids": token}
    return {name: nn.functional.pad(ids, (0, length - 12), value=fill.get(name, 0)) for name, ids in batch.items()}


def block_means(network, train, x):
    """What each block receives from x, averaged over its places, under the name of its tap."""
    tapped, example, _ = TappedNetwork.with_batches(network, train, is_linear=False)
    [(batch, _)] = tapped.batches(x)
    means = {}

    def record(tap, activations):
        means[str(tap)] = tapped.over_space(tap, activations, batch)

    tapped.run(batch, tapped.hidden_taps("auto", example), record)
    assert len(means) > 1
    return means


class Ends(nn.Module):
    def __init__(self, body, ending):
        super().__init__()
        self.body = body
        self.ending = ending

    def forward(self, x):
        return self.ending(self.body(x))


@pytest.mark.parametrize("offset", [10, -10])
def test_adding_a_number_to_every_logit_changes_nothing(offset):
    network = mlp().double()
    moved = copy.deepcopy(network)
    moved[-1].bias.data += offset
    pd.testing.assert_frame_equal(fitted(moved).assess(2 * NEW), fitted(network).assess(2 * NEW), rtol=1e-5)


@pytest.mark.parametrize(
    ("ending", "scale"),
    [(lambda f: f / 2, 0.5), (lambda f: (f, f.sum()), 1), (lambda f: f.log_softmax(1), 1), (lambda f: f.softmax(1), 1)],
    ids=["temperature", "tuple", "log-softmax", "softmax"],
)
def test_the_head_is_found_behind_what_follows_it(ending, scale):
    body = mlp()
    network = Ends(body, ending)
    detector = fitted(network, scorer="energy")
    with torch.no_grad():
        np.testing.assert_allclose(detector.assess(NEW)["score"], -(scale * body(NEW)).logsumexp(1), rtol=1e-5)
        torch.testing.assert_close(detector.features(NEW).float(), body[:-1](NEW))
    assert fitted(network).assess(100 * NEW)["flag"].mean() > 0.95


@pytest.mark.parametrize(
    ("build", "options"),
    [(lambda: mlp()[:-1], {}), (lambda: Ends(mlp(8), nn.functional.normalize), {}), (mlp, {"task": "features"})],
    ids=["activation", "unit length", "declared"],
)
def test_a_bare_encoders_output_is_its_features(tmp_path, build, options):
    network = build()
    fitted(network, **options).save(tmp_path / "saved")
    detector = bo.load_detector(tmp_path / "saved", network)
    torch.testing.assert_close(detector.features(NEW).float(), network(NEW).detach())
    assert detector.assess(NEW)["prediction"].isna().all()
    assert detector.assess(NEW)["flag"].mean() < 0.12 < 0.9 < detector.assess(100 * NEW)["flag"].mean()
    for scorer, message in {"energy": "needs the logits", "relative_mahalanobis": "classes"}.items():
        with pytest.raises(bo.InputError, match=message):
            fitted(network, scorer=scorer, **options)


@pytest.mark.parametrize("kind", ["GPT2", "Llama"])
def test_a_decoders_classifier_is_read_at_the_token_that_it_picks(kind):
    config = getattr(hf, f"{kind}Config")(**SMALL, num_labels=3, pad_token_id=0, bos_token_id=1, eos_token_id=2)
    network = getattr(hf, f"{kind}ForSequenceClassification")(config)
    detector = on_texts(network)
    last = network.base_model(**TEXTS).last_hidden_state[torch.arange(120), LENGTHS - 1]
    torch.testing.assert_close(detector.features(TEXTS).float(), last.detach())
    assert detector.assess(TEXTS)["prediction"].tolist() == network(**TEXTS).logits.argmax(1).tolist()
    longer = block_means(network, TEXTS, padded(TEXTS, 30))
    torch.testing.assert_close(longer, block_means(network, TEXTS, TEXTS), rtol=1e-4, atol=1e-6)
    with pytest.raises(bo.InputError, match="default scorer takes it"):
        bo.last_layer_laplace(network, TEXTS)


@pytest.mark.parametrize("kind", ["BertModel", "BertForTokenClassification"])
def test_tokens_without_a_single_row_of_logits_give_their_mean(kind):
    network = getattr(hf, kind)(hf.BertConfig(**SMALL))
    detector = on_texts(network)
    hidden = network.base_model(**TEXTS).last_hidden_state.detach()
    torch.testing.assert_close(detector.features(TEXTS).float(), (hidden * MASK[..., None]).sum(1) / LENGTHS[:, None])


def test_a_head_for_each_pixel_is_read_at_its_input():
    network = nn.Sequential(nn.Conv2d(3, 6, 3), nn.ReLU(), nn.Conv2d(6, 5, 3), nn.ReLU(), nn.Conv2d(5, 2, 1))
    x, masks = torch.rand(80, 3, 9, 9), torch.randint(2, (80, 5, 5))
    detector = fitted(network, (x[:40], masks[:40]), x[40:])
    torch.testing.assert_close(detector.features(x).float(), network[:-1](x).mean((2, 3)).detach())


def test_whispers_blocks_are_averaged_over_time():
    sizes = {"d_model": 8, "encoder_layers": 3, "encoder_attention_heads": 2, "encoder_ffn_dim": 16}
    config = hf.WhisperConfig(**sizes, num_mel_bins=5, max_source_positions=10, classifier_proj_size=6)
    network = hf.WhisperForAudioClassification(config).eval()
    x = {"input_features": torch.randn(80, 5, 20)}
    block = "input of encoder.layers.1"
    assert block in fitted(network, rows_of(x, slice(40)), rows_of(x, slice(40, None))).layers_
    hidden = network(**x, output_hidden_states=True).hidden_states[1]
    torch.testing.assert_close(block_means(network, x, x)[block].float(), hidden.mean(1).detach())


class Series(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Linear(2, 8)
        self.token = nn.Parameter(torch.randn(1, 1, 8))
        self.head = nn.Linear(8, 3)
        self.layers = nn.ModuleList(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True) for _ in range(3))

    def forward(self, x):
        h = torch.cat([self.token.expand(len(x), 1, 8), self.embed(x)], 1)
        for layer in self.layers:
            h = layer(h)
        return self.head(h[:, 0])


@pytest.mark.parametrize("length", [7, 30], ids=["as many tokens as channels", "more"])
def test_a_series_with_a_class_token_keeps_its_channels_at_another_length(length):
    network = Series()
    train = torch.randn(100, length, 2)
    detector = fitted(network, train, torch.randn(100, length, 2))
    longer = torch.randn(100, length + 2, 2)
    assert {block.shape[1] for block in block_means(network, train, longer).values()} == {8}
    assert detector.assess(longer)["flag"].mean() < 0.15


def test_a_networks_inner_padding_counts_for_nothing():
    network = hf.LongformerForSequenceClassification(hf.LongformerConfig(**SMALL, attention_window=8))
    texts = TEXTS | {"input_ids": TOKENS.where(MASK == 1, 1)}
    detector = on_texts(network, texts)
    for length in (16, 21):
        longer = padded(texts, length, 1)
        means = block_means(network, texts, longer)
        torch.testing.assert_close(means, block_means(network, texts, texts), rtol=1e-3, atol=1e-5)
        np.testing.assert_allclose(detector.assess(longer)["score"], detector.assess(texts)["score"], rtol=1e-3)


class Bag(nn.Module):
    def __init__(self, padding_idx=None):
        super().__init__()
        self.embed = nn.Embedding(20, 8, padding_idx)
        self.first = nn.Linear(8, 8)
        self.second = nn.Linear(8, 8)
        self.head = nn.Linear(8, 3)

    def forward(self, tokens):
        hidden = self.second(self.first(self.embed(tokens)).relu()) * (tokens != 0)[..., None]
        return self.head(hidden.sum(1) / (tokens != 0).sum(1, keepdim=True))


class WithLengths(Bag):
    def forward(self, tokens, counts):
        return super().forward(tokens * (torch.arange(tokens.shape[1]) < counts[:, None]))


@pytest.mark.parametrize("scorer", ["views", "rgpr"])
@pytest.mark.parametrize("kind", ["lengths", "padding_idx"])
def test_lengths_or_a_padding_token_stand_in_for_a_mask(tmp_path, kind, scorer):
    network, more = (WithLengths(), [LENGTHS]) if kind == "lengths" else (Bag(0), [])
    short, long = ((padded(TEXTS, length)["input_ids"], *more) for length in (12, 40))
    fitted(network.double(), short, tuple(part[:60] for part in short), scorer).save(tmp_path / "saved")
    detector = bo.load_detector(tmp_path / "saved", network)
    np.testing.assert_allclose(detector.assess(long)["score"], detector.assess(short)["score"], rtol=1e-5)


@pytest.mark.parametrize(("trained", "given"), [(12, 30), (30, 12), (12, 13)])
@pytest.mark.parametrize("side", ["right", "left"])
def test_another_amount_of_padding_that_nothing_marks_is_refused(tmp_path, trained, given, side):
    old, new = (padded(TEXTS, length)["input_ids"] for length in (trained, given))
    if side == "left":
        old, new = old.flip(1), new.flip(1)
    network = Bag()
    fitted(network, old[:80], old[80:]).save(tmp_path / "saved")
    detector = bo.load_detector(tmp_path / "saved", network)
    assert detector.assess(old[80:])["flag"].mean() < 0.1
    with pytest.raises(bo.InputError, match=f"padded to {given} tokens, and the training ones had {trained}"):
        detector.assess(new)


def test_longer_sequences_without_padding_are_taken():
    tokens = torch.randint(1, 20, (200, 30), generator=torch.Generator().manual_seed(0))
    assert len(fitted(Bag(), tokens[:80, :12], tokens[80:, :12]).assess(tokens)) == 200


@pytest.mark.parametrize("size", [12, 64])
def test_rows_of_python_lists_stay_rows(size):
    detector = on_texts(hf.BertForSequenceClassification(hf.BertConfig(**SMALL)))
    rows = [{name: tensor[row].tolist() for name, tensor in TEXTS.items()} for row in range(120)]
    labelled = next(iter(DataLoader([row | {"labels": 0} for row in rows], 120)))
    with warnings.catch_warnings(action="error"):
        for data in (DataLoader(rows, size), list(DataLoader(rows, size)), labelled):
            torch.testing.assert_close(detector.features(data), detector.features(TEXTS), rtol=1e-4, atol=1e-6)
    plain = fitted(mlp())
    for data in (NEW.tolist(), [(row, 1) for row in NEW.tolist()]):
        torch.testing.assert_close(plain.features(DataLoader(data, 4)), plain.features(NEW), rtol=1e-4, atol=1e-6)
    with pytest.raises(bo.InputError, match="pad them to one length"):
        detector.assess(DataLoader([{"input_ids": [3, 4]}, {"input_ids": [5]}], 2))


def test_a_data_sets_other_columns_are_passed_over():
    def loader(x):
        return DataLoader([{"index": row, "image": image, "label": row % 3} for row, image in enumerate(x)], 32)

    network = mlp()
    expected = fitted(network).assess(NEW)
    for detector in (fitted(network, loader(X), loader(HELD_OUT)), fitted(network)):
        pd.testing.assert_frame_equal(detector.assess(loader(NEW)), expected, rtol=1e-3)


def test_a_regression_predicts_values_and_several_labels_are_listed(tmp_path):
    network = mlp(1)
    for detector in (fitted(network, (X, X[:, 0])), fitted(network, task="regression")):
        detector.save(tmp_path / "saved")
        predictions = bo.load_detector(tmp_path / "saved", network).assess(NEW)["prediction"]
        np.testing.assert_allclose(predictions, network(NEW)[:, 0].detach(), rtol=1e-5)
    network[-1].bias.data += 50
    with pytest.warns(UserWarning, match="taken for a regression"):
        assert fitted(network).assess(NEW)["prediction"].min() > 40
    network = mlp(4)
    predictions = fitted(network, (X, X > 0)).assess(5 * NEW)["prediction"]
    assert predictions.tolist() == [row.nonzero()[:, 0].tolist() for row in network(5 * NEW) > 0]


def test_another_architecture_with_the_same_shapes_is_refused_and_other_weights_are_replaced(tmp_path):
    network = mlp()
    detector = fitted(network)
    detector.save(tmp_path / "detector")
    bo.last_layer_laplace(network, X).save(tmp_path / "posterior")
    for load, name in ((bo.load_detector, "detector"), (bo.load_posterior, "posterior")):
        for activation in (nn.Tanh, nn.GELU):
            with pytest.raises(bo.InputError, match="computes something else"):
                load(tmp_path / name, mlp(activation=activation))
    loaded = bo.load_detector(tmp_path / "detector", mlp())
    torch.testing.assert_close(loaded.network(NEW), network(NEW))
    pd.testing.assert_frame_equal(loaded.assess(NEW), detector.assess(NEW))


class Mixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = mlp()[:-1].bfloat16()
        self.head = nn.Linear(16, 3)
        self.register_buffer("scale", torch.linspace(0.7, 1.3, 16), persistent=False)

    def forward(self, x):
        return self.head(self.body(x).float() * self.scale)


def test_each_tensor_keeps_its_precision(tmp_path):
    detector = fitted(Mixed())
    detector.save(tmp_path / "saved")
    for network in (Mixed(), Mixed().float()):
        pd.testing.assert_frame_equal(bo.load_detector(tmp_path / "saved", network).assess(NEW), detector.assess(NEW))


@pytest.mark.parametrize("scorer", ["views", "rgpr"])
def test_data_parallel_is_no_part_of_the_architecture(tmp_path, scorer):
    network = mlp()
    for saved, given in ((nn.DataParallel(network), mlp()), (network, nn.DataParallel(mlp()))):
        detector = fitted(saved, scorer=scorer)
        detector.save(tmp_path / "saved")
        pd.testing.assert_frame_equal(bo.load_detector(tmp_path / "saved", given).assess(NEW), detector.assess(NEW))


def test_offloaded_weights_are_named():
    network = mlp()
    network[2].to("meta")
    with pytest.raises(bo.InputError, match=r"2\.weight is on the meta device"):
        fitted(network)


@pytest.mark.parametrize(("options", "rank"), [({}, 1), ({"neighbours": 7}, 7)])
def test_knn_takes_the_nearest_of_few_inputs_or_the_neighbour_that_is_asked_for(options, rank):
    detector = fitted(mlp(), scorer="knn", **options)
    known, new = (nn.functional.normalize(detector.features(x)) for x in (X, NEW))
    ratios = detector.assess(NEW)["score"] / torch.cdist(new, known).kthvalue(rank).values.numpy()
    assert ratios.std() < 1e-6 * ratios.mean()


def test_options_without_effect_say_so():
    with pytest.warns(UserWarning, match="has no effect") as caught:
        fitted(mlp(), scorer="energy", neighbours=3, revision="main", column="text")
    assert [str(warning.message).split()[0] for warning in caught] == ["neighbours", "revision", "column"]
