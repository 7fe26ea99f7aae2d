"""The folder of built-in configs. A user's file keeps its name, though a later version has an option of that name."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pipeline.support.files import packaged

# The options of release 0.1, which refused a user's file of the same name. This list never grows.
FIRST_OPTIONS = {
    "budget": "cpu paper smoke",
    "dataset": "arrays blobs cifar10 cifar100 gmm mnist periodic regression_1d rings split_mnist svhn table",
    "experiment": (
        "audit density_link fig1 fig2 fig3 fig4 fig5 fig6 fig7 fig8 fig_s1 fig_s2 fig_s3 fig_s4 fig_s5 fig_s6 fig_s7 "
        "fig_s8 fig_s9 nuts_vs_hmc reproduce reverse_test rgpr_cifar10 rgpr_cifar100 rgpr_kernel rgpr_mnist "
        "rgpr_rings rgpr_svhn rgpr_toy rings_auroc single sweep_depth sweep_lengthscale sweep_weight_variance "
        "sweep_width table1 table_s1 width_limit"
    ),
    "inference": "exact hmc laplace nuts rgpr",
    "likelihood": "bernoulli gaussian",
    "model": "convnet cosine dscs erf linear mlp periodic rbf rbf_network relu resnet18 sigmoid tanh",
    "stage": (
        "audit certain_images certain_regions classifier_table confidence_maps continual density_link generalisation "
        "image_planes kernel_against_distance maps monte_carlo_error prior_spread residual_maps ridgelet "
        "sampler_agreement scores spline_kernel two_hypotheses width_limit"
    ),
}


def _newer_options() -> Iterator[Path]:
    """Claims go by their experiment's name."""
    for path in packaged("conf").glob("*/*.yaml"):
        group = path.parent.name
        if path.stem not in FIRST_OPTIONS.get("experiment" if group == "claims" else group, "").split():
            yield Path(group, path.name)


@contextmanager
def built_in_configs(own_folders: Sequence[str]) -> Iterator[Path]:
    """Hydra looks here first, so where the user has a newer option's name, it gets a copy without ours."""
    if not (taken := [file for file in _newer_options() if any(Path(folder, file).exists() for folder in own_folders)]):
        yield packaged("conf")
        return
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(shutil.copytree(packaged("conf"), Path(scratch, "conf"), copy_function=shutil.copyfile))
        for file in taken:
            (copy / file).unlink()
        yield copy
