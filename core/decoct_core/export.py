"""Writing `condensed.safetensors`, and the teacher that goes with it."""

from pathlib import Path

import torch
from safetensors.torch import save

from decoct import __version__
from decoct.artifact import CONDENSED_FILE, METADATA_KEY, Metadata
from decoct.plan import BasePlan
from decoct.preprocess import Preprocess
from decoct.settings.recipes import varied
from decoct_core.data.dataset import Dataset
from decoct_core.host import FolderShelf
from decoct_core.loop import Diverged
from decoct_core.methods.seams import Result
from decoct_core.teacher import save_teacher


def export(folder: Path, result: Result, preprocess: Preprocess, plan: BasePlan, dataset: Dataset) -> None:
    recipe = varied(plan.recipe, **result.recipe)
    if result.step_sizes is not None and recipe.schedule != "learned":
        recipe = varied(recipe, rate=result.step_sizes.item())
    metadata = Metadata(
        image_size=plan.dataset.shape[1:],
        classes=dataset.classes,
        recipe=recipe,
        plan=plan.model_dump(mode="json"),
        dataset_digest=dataset.digest,
        # Images that started from real ones may still be close to them.
        contains_real_images=result.from_real_images,
        versions={"decoct": __version__, "torch": str(torch.__version__)},
    )
    floats = {"images": result.pixels, "soft_labels": result.soft_labels, "step_sizes": result.step_sizes}
    tensors = {
        name: each.float() for name, each in (floats | preprocess.tensors()).items() if each is not None
    }
    if not all(each.isfinite().all() for each in tensors.values()):
        raise Diverged("The condensing diverged at its last step; lower the method's learning rates")
    on_host = {name: each.cpu().contiguous() for name, each in (tensors | {"labels": result.labels}).items()}
    FolderShelf(folder).put(CONDENSED_FILE, save(on_host, {METADATA_KEY: metadata.model_dump_json()}))
    if result.teacher:
        save_teacher(folder, result.teacher, plan.dataset)
