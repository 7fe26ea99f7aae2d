"""What RGPR's table gets of a user's own classifiers: from Python, or from a folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from pipeline.core.handover import Handover
from pipeline.core.tensors import content_hash, seeded, usable_device
from pipeline.core.types import Provenance
from pipeline.datasets.image_task import FAR_AWAY, ImageTask, validation_split
from pipeline.inference.latent import as_classes, as_logits
from pipeline.inputs.tables.readers.arrays import load_arrays, pick_array
from pipeline.inputs.tables.readers.opening import naming_damage, open_array
from pipeline.networks.activations import TappedNetwork
from pipeline.networks.batches import batches
from pipeline.networks.checkpoints import SUFFIXES, with_checkpoint
from pipeline.stages.classifier_table.contenders import Pair
from pipeline.stages.classifier_table.summary import MEANS
from pipeline.support.errors import InputError

_VALIDATION_SIZE = 2000
_LEAST_TEST_INPUTS = 10
_ARRAY_SUFFIXES = (".npz", ".npy")


@dataclass(frozen=True)
class Classifiers:
    """Trained networks, with the `layers` that RGPR reads, and any `outliers` to tune on."""

    # The hashes of the provenance stand for these in the cache.
    networks: list[nn.Module] = field(compare=False)
    task: ImageTask = field(compare=False)
    outliers: Tensor | None = field(compare=False)
    layers: str | Sequence[str]
    provenance: Provenance


def _whole(role: str, data: Any) -> tuple[Tensor, Tensor | None]:
    """All inputs in one tensor, and their targets if they have any."""
    try:
        inputs, targets = zip(*batches(data), strict=True)
    except InputError as error:
        raise InputError(f"{role}: {error}") from error
    if len({x.shape[1:] for x in inputs}) > 1:
        raise InputError(f"{role}: the inputs differ in shape, and RGPR standardises each of their entries")
    if not inputs[0].is_floating_point():
        raise InputError(
            f"{role}: the inputs are {inputs[0].dtype}. RGPR measures an input's size, so it needs the real numbers "
            "that the network takes, such as scaled pixels. For tokens, use audit"
        )
    x = torch.cat(inputs).detach().cpu()
    return x, None if any(y is None for y in targets) else torch.cat(targets).cpu()


def _inputs(role: str, data: Any, like: Tensor) -> Tensor:
    x, _ = _whole(role, data)
    if x.shape[1:] != like.shape[1:]:
        raise InputError(f"{role}: an input has shape {tuple(x.shape[1:])}, and one of train {tuple(like.shape[1:])}")
    return x.to(like.dtype)


def _with_classes(role: str, x: Tensor, y: Tensor | None, classes: int) -> Pair:
    if y is None:
        raise InputError(f"{role} needs classes: give an (x, y) pair, or a DataLoader of those")
    try:
        return x, as_classes(y, classes)
    except InputError as error:
        raise InputError(f"{role}: the networks have {classes} classes, so y must hold 0 to {classes - 1}") from error


def _class_count(networks: list[Any], x: Tensor) -> int:
    if not networks or not all(isinstance(network, nn.Module) for network in networks):
        raise InputError("networks must be a trained torch.nn.Module, or a list of them")
    counts = {as_logits(TappedNetwork.of(network, x[:8]).run(x[:8])[1]).shape[1] for network in networks}
    if len(counts) > 1:
        raise InputError(f"the networks differ in their number of classes: {sorted(counts)}")
    return counts.pop()


def _set_names(ood: Any) -> dict[str, Any]:
    if not isinstance(ood, Mapping) or not ood:
        raise InputError('ood must give each OOD set under its name, as in ood={"letters": inputs}')
    sets = {str(name): inputs for name, inputs in ood.items()}
    for name in ("", *MEANS, FAR_AWAY):
        if name in sets:
            raise InputError(f"an OOD set cannot be called {name!r}, which the table uses itself; rename it")
    return sets


def classifiers(
    networks: list[Any],
    train: Any,
    test: Any,
    ood: Any,
    validation: Any,
    outliers: Any,
    layers: str | Sequence[str],
    seed: int,
) -> Classifiers:
    """Checks all. Without `validation`, a random part of `test` serves, and is not tested on."""
    sets = _set_names(ood)
    x, y = _whole("train", train)
    classes = _class_count(networks, x)

    def labelled(role: str, data: Any) -> Pair:
        inputs, targets = _whole(role, data)
        return _with_classes(role, _inputs(role, inputs, x), targets, classes)

    training = _with_classes("train", x, y, classes)
    x_test, y_test = labelled("test", test)
    if len(x_test) < _LEAST_TEST_INPUTS:
        raise InputError(f"test has {len(x_test)} inputs, and needs at least {_LEAST_TEST_INPUTS}")
    provenance = Provenance({"train": content_hash(*training), "test": content_hash(x_test, y_test)})
    if validation is None:
        held_out, kept = validation_split(len(x_test), _VALIDATION_SIZE, seeded(seed))
        tuning = x_test[held_out], y_test[held_out]
        testing = x_test[kept], y_test[kept]
        provenance.notes.append(f"{len(held_out):,} test inputs serve for tuning, and {len(kept):,} for the table.")
    else:
        tuning = labelled("validation", validation)
        testing = x_test, y_test
        provenance.hashes["validation"] = content_hash(*tuning)
    outside = {name: _inputs(f"the OOD set {name}", inputs, x) for name, inputs in sets.items()}
    provenance.hashes |= {f"OOD: {name}": content_hash(inputs) for name, inputs in outside.items()}
    for place, network in enumerate(networks):
        provenance.hashes[f"network {place + 1}"] = content_hash(*network.parameters(), *network.buffers())
    labels = {"": "Your networks"} | {name: name for name in outside}
    task = ImageTask("", classes, training, tuning, testing, outside, [], provenance, labels)
    noise = None if outliers is None else _inputs("outliers", outliers, x)
    return Classifiers(networks, task, noise, layers, provenance)


FROM_PYTHON: Handover[dict[str, Any]] = Handover("pipeline.rgpr_table")


def from_python(seed: int) -> Classifiers:
    return classifiers(**FROM_PYTHON.received(), seed=seed)


def _files(folder: Path, suffixes: Sequence[str]) -> list[Path]:
    """Hidden files are not the user's."""
    paths = sorted(folder.iterdir()) if folder.is_dir() else []
    return [path for path in paths if path.suffix.lower() in suffixes and not path.name.startswith(".")]


def _arrays_by_name(folder: Path) -> dict[str, Path]:
    paths: dict[str, Path] = {}
    for path in _files(folder, _ARRAY_SUFFIXES):
        if path.stem in paths:
            raise InputError(f"{folder} has both {paths[path.stem].name} and {path.name}; rename or remove one")
        paths[path.stem] = path
    return paths


def _read_pair(path: Path) -> tuple[Any, Any]:
    with naming_damage(path):
        arrays = load_arrays(path)
        return pick_array(path, arrays, "x"), pick_array(path, arrays, "y")


def from_folder(path: str, network: Any, layers: str | Sequence[str], seed: int, device: str) -> Classifiers:
    """It holds train.npz, test.npz, ood/NAME.npz and networks/NAME.pt, and perhaps validation.npz and outliers.npz."""
    folder = Path(str(path)).expanduser()
    if not isinstance(network, nn.Module):
        raise InputError(f"dataset.network._target_ must build a torch.nn.Module, not {type(network).__name__}")
    if not folder.is_dir():
        raise InputError(f"{folder} is no folder")
    files = {name.lower(): file for name, file in _arrays_by_name(folder).items()}
    sets = _arrays_by_name(folder / "ood")
    checkpoints = _files(folder / "networks", SUFFIXES)
    needed = {
        "train.npz": "train" in files,
        "test.npz": "test" in files,
        "NPZ or NPY files in ood/": sets,
        f"checkpoints in networks/, each ending in one of {' '.join(SUFFIXES)}": checkpoints,
    }
    for what, found in needed.items():
        if not found:
            raise InputError(f"{folder} lacks {what}")
    return classifiers(
        networks=[with_checkpoint(network, file).to(usable_device(device)) for file in checkpoints],
        train=_read_pair(files["train"]),
        test=_read_pair(files["test"]),
        ood={name: open_array(file) for name, file in sets.items()},
        validation=_read_pair(files["validation"]) if "validation" in files else None,
        outliers=open_array(files["outliers"]) if "outliers" in files else None,
        layers=layers,
        seed=seed,
    )
