"""The folder of built-in configs. A user's file keeps its name, though a later version has an option of that name."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pipeline.support.files import packaged

# The options that release 0.1 did not have. It refused a user's file with the name of any other.
NEWER = {
    "claims": "adbench approximations image_priors",
    "dataset": "adbench digit_tasks",
    "experiment": "adbench approximations image_priors",
    "inference": "dropout ensemble full_laplace gp_hmc local vi",
    "model": "colour_network conv conv_pooled matern ntk product sum",
    "stage": "adbench approximations image_priors",
}


@contextmanager
def built_in_configs(own_folders: Sequence[str]) -> Iterator[Path]:
    """Hydra looks here first, so where the user has a newer option's name, it gets a copy without ours."""
    files = [f"{group}/{name}.yaml" for group, names in NEWER.items() for name in names.split()]
    if not (taken := [file for file in files if any(Path(folder, file).exists() for folder in own_folders)]):
        yield packaged("conf")
        return
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(shutil.copytree(packaged("conf"), Path(scratch, "conf"), copy_function=shutil.copyfile))
        for file in taken:
            (copy / file).unlink()
        yield copy
