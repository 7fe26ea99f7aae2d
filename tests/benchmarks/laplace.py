"""Last-layer Laplace against laplace-torch, and RGPR against a plain forward pass."""

import copy
import sys
import warnings
from importlib import import_module
from unittest import mock

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import pipeline as bo
from pipeline.datasets.images import load_images
from pipeline.inference.trained.training import Recipe, train, trained_network
from pipeline.models.classifiers import ConvNet
from pipeline.networks.batches import BATCH_SIZE
from pipeline.support.files import packaged
from tests.benchmarks.measure import Finding, best_seconds, in_new_process


def peer_class():
    # A back end that is not used here imports torchvision, which `make` leaves out. It gets a stand-in, which neither
    # torchmetrics before it nor transformers after it must take for the real one.
    import_module("torchmetrics")
    names = ("torchvision", "torchvision.models", "torchvision.models.resnet", "torchvision.ops")
    sys.modules.update(dict.fromkeys(names, mock.MagicMock()))
    from laplace import KronLLLaplace

    for name in names:
        del sys.modules[name]
    return KronLLLaplace


def distance_from_peer(network, x, y):
    loader = DataLoader(TensorDataset(x, y), BATCH_SIZE)
    peer = peer_class()(network, "classification", prior_precision=1.0)
    peer.fit(loader)
    latent = bo.last_layer_laplace(network, loader).latent(x[:200])
    mean, covariance = peer._glm_predictive_distribution(x[:200])
    ours = latent.basis @ latent.spread.diag_embed() @ latent.basis.T
    of_covariance = (ours - covariance).norm() / ours.norm()
    of_mean = (latent.mean - mean).norm() / mean.norm()
    return float(max(of_covariance, of_mean))


def prepare_wide_head(features, classes):
    network = nn.Sequential(nn.Linear(20, features), nn.ReLU(), nn.Linear(features, classes))
    x = torch.randn(2000, 20)
    data = x, torch.randint(classes, (2000,))

    def work():
        fit = bo.rgpr(bo.last_layer_laplace(network, data, validation=data), data, validation=data)
        fit.probabilities(x)
        fit.probabilities(x[:20], method="monte_carlo")

    return work


def findings():
    warnings.simplefilter("ignore")
    images = load_images("mnist", "train", packaged("data/sample"))
    x, y = images.pixels / 255, images.labels
    architecture = ConvNet((16, 32), 256)
    network = trained_network(architecture, x.shape[1:], 10, train(architecture, x, y, 10, Recipe(1), 0))
    # laplace-torch gives the bias a Kronecker block of its own, so the two match only without one.
    network[-1].bias = None
    # The peer flattens all trainable weights by a view, which channels-last convolutions do not allow.
    network.requires_grad_(False)[-1].requires_grad_(True)
    loader = DataLoader(TensorDataset(x, y), BATCH_SIZE)
    peer = peer_class()(network, "classification", prior_precision=1.0)

    ours, theirs = best_seconds(lambda: bo.last_layer_laplace(network, loader), lambda: peer.fit(loader))
    detail = f"{ours:.2f} s and {theirs:.2f} s"
    yield Finding("Laplace fit, speed over laplace-torch", detail, theirs / ours, at_least=1)
    laplace = bo.last_layer_laplace(network, loader)
    error = distance_from_peer(copy.deepcopy(network).double(), x.double(), y)
    yield Finding("Laplace moments, relative distance from laplace-torch", "both in float64", error, at_most=1e-3)
    batches = x.split(BATCH_SIZE)
    ours, theirs = best_seconds(lambda: laplace.probabilities(x), lambda: [peer(batch) for batch in batches])
    detail = f"{ours:.2f} s and {theirs:.2f} s"
    yield Finding("Laplace prediction, speed over laplace-torch", detail, theirs / ours, at_least=1)

    fit = bo.rgpr(laplace, loader)
    with torch.no_grad():
        plain, probit, sampled = best_seconds(
            lambda: [network(batch) for batch in batches],
            lambda: fit.probabilities(x),
            lambda: fit.probabilities(x, method="monte_carlo"),
            repeats=9,
        )
    for name, seconds in (("the probit", probit), ("100 draws", sampled)):
        detail = f"{seconds:.2f} s and {plain:.2f} s"
        yield Finding(f"RGPR by {name}, time over a forward pass", detail, seconds / plain, at_most=1.5)

    for features, classes in ((128, 3000), (3000, 128)):
        usage = in_new_process(prepare_wide_head, features, classes)
        what = f"peak MB with {features} features and {classes} classes"
        yield Finding(what, f"{usage.added_mb:.0f} MB added", usage.peak_mb, at_most=1000)
