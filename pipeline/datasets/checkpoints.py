"""Yerlan Idelbayev's trained CIFAR-10 ResNets (BSD-2), downloaded on demand."""

import hashlib
from pathlib import Path

from pipeline.datasets.download import Remote, download
from pipeline.support.errors import DataUnavailableError, InputError, require_choice

_MIRRORS = (
    "https://raw.githubusercontent.com/akamaster/pytorch_resnet_cifar10/"
    "d5489e8995e81e91ce6b1d69dcc98ad579b0b153/pretrained_models/",
)
TRAINED_ON = "cifar10"
# By the depth of the network.
CHECKPOINTS = {
    20: Remote(_MIRRORS, "resnet20-12fca82f.th", "1f38c81cdebd6bcce9b03d082161a36c"),
    32: Remote(_MIRRORS, "resnet32-d509ac18.th", "1b290d0b1aad139b0f2be36cf1fa4846"),
    56: Remote(_MIRRORS, "resnet56-4bfd9763.th", "48a2383e717f38f02934658ab8d4d9a2"),
}


def checkpoint_file(depth: int, root: str | Path) -> tuple[Path, str]:
    """Its path and its SHA-256. A file that the user has placed is checked too: other weights are another network."""
    require_choice("depth of a public ResNet", depth, CHECKPOINTS)
    remote = CHECKPOINTS[depth]
    path = Path(root).expanduser() / "checkpoints" / remote.name
    if not path.is_file():
        try:
            download([remote], path.parent)
        except DataUnavailableError as error:
            message = f"ResNet-{depth} is not on disk and {error}. Put {remote.name} in {path.parent}."
            raise DataUnavailableError(message) from error
    content = path.read_bytes()
    if hashlib.md5(content, usedforsecurity=False).hexdigest() != remote.md5:
        raise InputError(f"{path} is damaged, or is another checkpoint: wrong checksum; delete it and fetch it again")
    return path, hashlib.sha256(content).hexdigest()
