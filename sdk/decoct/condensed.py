"""A saved set as tensors. Unlike the client, this needs torch."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import torch.nn.functional as F
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from torch import Tensor
from torch.utils.data import Dataset

from decoct.artifact import METADATA_KEY, Metadata, set_file
from decoct.errors import DecoctError
from decoct.preprocess import Preprocess


def decode(tiles: Tensor, size: tuple[int, int]) -> Tensor:
    """Enlarges N×C×h×w tiles to full-size images."""
    return tiles if tiles.shape[-2:] == size else F.interpolate(tiles, size=size, mode="bilinear")


@dataclass(frozen=True, eq=False)
class CondensedSet(Dataset[tuple[Tensor, Tensor]]):
    """Pairs of a full-size image in pixel units and its label, for a `DataLoader`."""

    images: Tensor
    labels: Tensor
    preprocess: Preprocess  # what the set's recipe does to any image before the network sees it
    metadata: Metadata
    soft_labels: Tensor | None = None  # N×classes, where the recipe trains on them
    step_sizes: Tensor | None = None  # where they were learnt

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        return self.images[index], self.labels[index]

    @property
    def classes(self) -> list[str]:
        return self.metadata.classes


def load(path: str | PathLike[str]) -> CondensedSet:
    """Opens `condensed.safetensors`, or the folder that holds it."""
    file = set_file(Path(path))
    try:
        with safe_open(file, framework="pt") as stored:
            metadata = Metadata.model_validate_json((stored.metadata() or {}).get(METADATA_KEY, ""))
            tensors = {name: stored.get_tensor(name).clone() for name in stored.keys()}  # noqa: SIM118
    except (SafetensorError, ValidationError) as error:
        raise DecoctError(f"{file} is not a whole condensed set in Decoct's format 1") from error
    preprocess = Preprocess(
        tensors["mean"], tensors["std"], tensors.get("whitening"), tensors.get("whitening_mean")
    )
    images, learnt = (
        decode(tensors["images"], metadata.image_size),
        map(tensors.get, ("soft_labels", "step_sizes")),
    )
    return CondensedSet(images, tensors["labels"], preprocess, metadata, *learnt)
