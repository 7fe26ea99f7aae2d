"""NetworkDetector against a plain forward pass of the CIFAR-10 network. Neither time depends on the weights."""

import torch

import pipeline as bo
from pipeline.inference.trained.training import build_network
from pipeline.models.classifiers import SixConvolutions
from pipeline.networks.batches import BATCH_SIZE
from tests.benchmarks.measure import Finding, best_seconds


def findings():
    network, x = build_network(SixConvolutions(), (3, 32, 32), 10, "cpu").eval(), torch.rand(7500, 3, 32, 32)
    detector = bo.NetworkDetector(network).fit(x[2500:], calibration=x[2000:2500])
    with torch.no_grad():
        own, plain = best_seconds(
            lambda: detector.assess(x[:2000]),
            lambda: [network(batch) for batch in x[:2000].split(BATCH_SIZE)],
            repeats=5,
        )
    yield Finding("assess, time over a forward pass", f"{own:.2f} s and {plain:.2f} s", own / plain, at_most=1.5)
