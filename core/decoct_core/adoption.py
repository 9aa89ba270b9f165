"""Taking in a set that is only to be scored, as the files that a condensing would have left."""

import shutil
from pathlib import Path

import torch

from decoct.artifact import CONDENSED_FILE, TEACHER_FILE
from decoct.errors import DecoctError
from decoct.plan import ScoringPlan
from decoct.resources import Artifact
from decoct.setfile import read_arrays
from decoct_core.data.dataset import Dataset, Split
from decoct_core.data.whitening import fit_preprocess
from decoct_core.export import export
from decoct_core.methods.seams import Result
from decoct_core.neighbours import Neighbours, nearest_real


def adopt(file: Path, out: Path, plan: ScoringPlan, dataset: Dataset, given: Split) -> Neighbours:
    source = plan.source
    assert source is not None
    if Artifact.of(file).sha256 != source.sha256:
        raise DecoctError(f"The set {source.name} has changed since this job was planned")
    images, labels, metadata = read_arrays(file, source.label)
    preprocess = fit_preprocess(plan.dataset, given, None, torch.device("cpu"))
    pixels = torch.from_numpy(images.astype("float32"))
    pixels = {"bytes": pixels / 255, "normalised": preprocess.to_pixels(pixels)}.get(
        source.units or "", pixels
    )
    neighbours = nearest_real(pixels, given)
    if metadata:
        shutil.copyfile(file, out / CONDENSED_FILE)
        if file.with_name(TEACHER_FILE).exists() and metadata.recipe.labels == "teacher":
            shutil.copyfile(file.with_name(TEACHER_FILE), out / TEACHER_FILE)
    else:
        soft = torch.from_numpy(labels.astype("float32")) if source.soft_labels else None
        result = Result(
            pixels, torch.from_numpy(labels) if soft is None else soft.argmax(1), neighbours.copies > 0, soft
        )
        export(out, result, preprocess, plan, dataset)
    return neighbours
