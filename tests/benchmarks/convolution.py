"""The convolutional kernel against a plain loop over pairs, and its memory against the number of test images."""

import math

import torch
from torch.nn.functional import avg_pool2d

import pipeline as bo
from pipeline.kernels.standard import gram
from pipeline.models.image_priors import Convolutional
from pipeline.models.kernel_models import as_kernel
from tests.benchmarks.measure import Finding, best_seconds, in_new_process

MODEL = Convolutional()


def one_pair(a, b):
    moments = torch.stack([a * a, b * b, a * b]).view(3, 28, 28)
    for stride in MODEL.strides:
        p, q, g = MODEL.bias_variance + MODEL.weight_variance * avg_pool2d(moments, 3, stride, 1)
        angle = (g / (p * q).sqrt()).clamp(-1, 1).acos()
        moments = torch.stack(
            [p / 2, q / 2, (p * q).sqrt() * (angle.sin() + (math.pi - angle) * angle.cos()) / math.tau]
        )
    return MODEL.bias_variance + MODEL.weight_variance * moments[2].mean()


def images(count):
    return torch.rand(count, 784, dtype=torch.float64)


def prepare_prediction(count):
    x, new = images(200), images(count)
    gp = bo.exact_gp(MODEL, x, x[:, 0], bo.Gaussian(0.01))
    return lambda: gp.predict(new)


def findings():
    a, b = images(100), images(100)
    kernel = as_kernel(MODEL)

    def by_kernel():
        return gram(kernel, a, b)

    def by_loop():
        return torch.tensor([[one_pair(first, second) for second in b] for first in a])

    ours, loop = best_seconds(by_kernel, by_loop)
    microseconds_a_pair = 1e6 / (len(a) * len(b))
    detail = f"{ours * microseconds_a_pair:.1f} µs and {loop * microseconds_a_pair:.0f} µs a pair"
    yield Finding("convolutional kernel, speed over a loop over pairs", detail, loop / ours, at_least=1)
    distance = float((by_kernel() - by_loop()).abs().max())
    yield Finding("its distance from that loop", "largest", distance, at_most=1e-10)

    few, many = (in_new_process(prepare_prediction, count).added_mb for count in (2000, 20_000))
    detail = f"{few:.0f} MB and {many:.0f} MB"
    yield Finding("its working memory for 10× the test images", detail, many / few, at_most=1.5)
