"""Find a network's blocks by its structure: a transformer's layers, a ResNet's stages."""

from torch import nn

_ENOUGH_BLOCKS = 3
Block = tuple[str, nn.Module]


def _weighted_children(name: str, module: nn.Module) -> list[Block]:
    """Children that hold a weight matrix. A list of modules is never called itself, so its members stand in."""
    found = []
    for child_name, child in module.named_children():
        path = f"{name}.{child_name}".lstrip(".")
        if isinstance(child, nn.ModuleList | nn.ModuleDict):
            found += _weighted_children(path, child)
        elif _matrices(child):
            found.append((path, child))
    return found


def _matrices(module: nn.Module) -> int:
    return sum(parameter.ndim > 1 for parameter in module.parameters())


def block_names(network: nn.Module) -> list[str]:
    """Blocks are opened while they are too few, and so is one that holds most of the weight matrices."""
    blocks, most = _weighted_children("", network), _matrices(network) / 2
    while True:
        finer = [
            part
            for block in blocks
            for part in (
                _weighted_children(*block) if len(blocks) <= _ENOUGH_BLOCKS or _matrices(block[1]) > most else []
            )
            or [block]
        ]
        if finer == blocks:
            return [name for name, _ in blocks]
        blocks = finer
