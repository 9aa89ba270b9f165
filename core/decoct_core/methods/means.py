"""Class means of a network's outputs, which DM, IDM and blend matching compare."""

from collections.abc import Callable

from torch import Tensor

from decoct_core.device import in_chunks


def class_means(embed: Callable[[Tensor], Tensor], inputs: Tensor, images_per_pass: int) -> Tensor:
    """From G×n×C×H×W inputs to G×D."""
    return in_chunks(embed, inputs.flatten(0, 1), images_per_pass).view(*inputs.shape[:2], -1).mean(1)
