"""The memory of a sampled CNN, and of an exact GP on ten classes. Both need MNIST in the data folder."""

import os
import warnings

from torch import nn

import pipeline as bo
from pipeline.datasets.image_task import image_task
from tests.benchmarks.measure import Finding, in_new_process


def mnist(images):
    root = os.environ.get("BAYES_OOD_DATA", "data")
    return image_task("mnist", root, [], train_limit=images, ood_limit=500, require_full=True).as_dataset()


def prepare_cnn():
    data = mnist(200)
    layers = [nn.Conv2d(1, 8, 5, stride=2), nn.ReLU(), nn.Conv2d(8, 16, 3, stride=2), nn.ReLU()]
    module = nn.Sequential(*layers, nn.Flatten(), nn.Linear(400, 10))
    model = bo.BayesianNetwork(module, weight_variance=2, bias_variance=0.1, input_shape=(1, 28, 28))

    def work():
        with warnings.catch_warnings(action="ignore"):
            posterior = bo.hmc(model, data.x_train, data.y_train, bo.Softmax())
        right = posterior.predict(data.x_test[:1000]).mean.argmax(1) == data.y_test[:1000]
        print(f"{'':6} {posterior.model.size_label}, accuracy {right.double().mean():.3f}, {posterior.diagnostics}")

    return work


def prepare_ten_classes():
    data = mnist(10_000)
    return lambda: bo.exact_gp(bo.MLP(), data.x_train, data.regression_targets, bo.Gaussian()).predict(data.x_test)


def findings():
    usage = in_new_process(prepare_cnn)
    yield Finding("peak MB of hmc on a CNN and 200 images", f"{usage.seconds:.0f} s", usage.peak_mb, at_most=2000)
    usage = in_new_process(prepare_ten_classes)
    yield Finding("peak MB of ten classes on 10,000 images", f"{usage.seconds:.0f} s", usage.peak_mb, at_most=4000)
