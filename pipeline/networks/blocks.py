"""Find a network's blocks by its structure: a transformer's layers, a ResNet's stages."""

from torch import nn

_ENOUGH_BLOCKS = 3
Block = tuple[str, nn.Module]


def _weighted_children(name: str, module: nn.Module) -> list[Block]:
    """Children that hold a weight matrix. A list of modules is never called itself, so its members stand in."""
    children = []
    for child_name, child in module.named_children():
        path = f"{name}.{child_name}".lstrip(".")
        if isinstance(child, nn.ModuleList | nn.ModuleDict):
            children += _weighted_children(path, child)
        elif _count_matrices(child):
            children.append((path, child))
    return children


def _count_matrices(module: nn.Module) -> int:
    return sum(parameter.ndim > 1 for parameter in module.parameters())


def block_names(network: nn.Module) -> list[str]:
    """Blocks are opened while they are too few, and so is one that holds most of the weight matrices."""
    blocks = _weighted_children("", network)
    half_of_matrices = _count_matrices(network) / 2
    while True:
        finer = []
        for name, module in blocks:
            is_opened = len(blocks) <= _ENOUGH_BLOCKS or _count_matrices(module) > half_of_matrices
            children = _weighted_children(name, module) if is_opened else []
            finer += children or [(name, module)]
        if finer == blocks:
            return [name for name, _ in blocks]
        blocks = finer
