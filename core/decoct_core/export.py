"""Writing `condensed.safetensors`."""

from pathlib import Path

import torch
from safetensors.torch import save

from decoct import __version__
from decoct.artifact import METADATA_KEY, Metadata
from decoct.plan import Plan
from decoct.preprocess import Preprocess
from decoct_core.data.dataset import Dataset
from decoct_core.host import FolderShelf
from decoct_core.methods.seams import Result


def export(file: Path, result: Result, preprocess: Preprocess, plan: Plan, dataset: Dataset) -> None:
    metadata = Metadata(
        image_size=plan.dataset.shape[1:],
        classes=dataset.classes,
        recipe=plan.recipe,
        plan=plan.model_dump(mode="json"),
        dataset_digest=dataset.digest,
        # Images that started from real ones may still be close to them.
        contains_real_images=result.from_real_images,
        versions={"decoct": __version__, "torch": str(torch.__version__)},
    )
    floats = {"images": result.pixels, **preprocess.tensors()}
    tensors = {name: tensor.float() for name, tensor in floats.items()} | {"labels": result.labels}
    on_host = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    FolderShelf(file.parent).put(file.name, save(on_host, {METADATA_KEY: metadata.model_dump_json()}))
