"""NetworkDetector against a plain forward pass of the CIFAR-10 network. Neither time depends on the weights."""

import torch

import pipeline as bo
from pipeline.inference.trained.training import build_network
from pipeline.models.classifiers import SixConvolutions
from pipeline.networks.batches import BATCH_SIZE
from tests.benchmarks.measure import Finding, best_seconds


def findings():
    network = build_network(SixConvolutions(), (3, 32, 32), 10, "cpu").eval()
    new, calibration, train = torch.rand(7500, 3, 32, 32).split([2000, 500, 5000])
    detector = bo.NetworkDetector(network).fit(train, calibration=calibration)
    with torch.no_grad():
        ours, plain = best_seconds(
            lambda: detector.assess(new), lambda: [network(batch) for batch in new.split(BATCH_SIZE)], repeats=5
        )
    yield Finding("assess, time over a forward pass", f"{ours:.2f} s and {plain:.2f} s", ours / plain, at_most=1.5)
