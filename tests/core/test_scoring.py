"""The task `evaluate`: sets that exist already, and the whole data."""

import numpy as np
import pytest
import safetensors.numpy
import torch
from torch.testing import assert_close

from decoct.errors import SpecError
from tests.engine import BRIEF_EVALUATION, blobs, run, small_spec

EVALUATION = BRIEF_EVALUATION | {"epochs": 20, "runs": 1}
REAL = blobs().train[np.arange(9)]
PIXELS = (REAL.images / 255).astype(np.float32)
MEAN, STD = np.array([[0.5, 0.4, 0.3], [0.2, 0.25, 0.3]], np.float32)[..., None, None]


def score(source, **spec):
    name = {"name": str(source), **spec.pop("source_settings", {})}
    return run({"task": "evaluate", "source": name, "evaluation": EVALUATION} | spec)


@pytest.mark.parametrize("method", ["idm", "dd", "frepo", "sre2l"])
def test_a_downloaded_set_scores_as_in_its_own_report(method, tmp_path):
    evaluation = {"epochs": 3, "runs": 1, "eps_curve": False}
    spec = small_spec(method, evaluation=evaluation, noise={"kind": "symmetric", "rate": 0.2}, attacks=["l2"])
    made, again = run(spec, out=tmp_path), score(tmp_path, evaluation=evaluation, attacks=["l2", "fgsm"])
    for part in ("clean", "recipe", "network", "departures"):
        assert getattr(again.report.evaluations[0], part) == getattr(made.report.evaluations[0], part)
    assert again.report.evaluations[0].attacks[0] == made.report.evaluations[0].attacks[0]
    assert again.report.baseline == made.report.baseline
    assert (again.report.set_bytes, again.report.dataset) == (made.report.set_bytes, made.report.dataset)


@pytest.mark.parametrize(
    ("arrays", "units"),
    [
        ({"images": PIXELS, "labels": REAL.labels}, None),
        ({"X": REAL.images.transpose(0, 2, 3, 1), "Y": REAL.labels[:, None].astype(np.uint8)}, None),
        ({"data": REAL.images.astype(">f8"), "targets": REAL.labels.astype(float)}, None),
        ({"images": (PIXELS - MEAN) / STD, "labels": REAL.labels}, "normalised"),
        ({"images": PIXELS, "labels": np.eye(3)[REAL.labels]}, None),
    ],
    ids=["plain", "bytes, channels last", "floats to 255", "normalised", "one-hot"],
)
@pytest.mark.parametrize("form", ["npz", "safetensors"])
def test_another_tools_set_reads_the_same_in_any_form(arrays, units, form, tmp_path):
    if form == "npz":
        np.savez_compressed(tmp_path / "set.npz", **arrays)
    else:
        safetensors.numpy.save_file(
            {name: each.copy() for name, each in arrays.items()}, tmp_path / f"set.{form}"
        )
    outcome = score(tmp_path / f"set.{form}", source_settings={"units": units})
    assert_close(outcome.images, torch.from_numpy(PIXELS))
    assert outcome.stored["labels"].tolist() == REAL.labels.tolist()
    assert outcome.report.evaluations[0].clean.mean > 0.6
    assert (outcome.report.nearest.near_copies, outcome.condensed.metadata.contains_real_images) == (9, True)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"images": PIXELS}, "needs arrays named images and labels; it has images"),
        ({"images": (PIXELS - MEAN) / STD, "labels": REAL.labels}, "source.units: its values leave"),
        (
            {"images": PIXELS[..., :7], "labels": REAL.labels},
            "its images are 3×8×7, but those of made are 3×8×8",
        ),
        ({"images": PIXELS.reshape(9, -1), "labels": REAL.labels}, "are 9×192; they must be"),
        ({"images": PIXELS, "labels": REAL.labels + 1}, "labels for 4 classes, but made has 3"),
        ({"images": PIXELS, "labels": REAL.labels - 1}, "whole numbers from 0"),
        ({"images": PIXELS, "labels": REAL.labels[:8]}, "has 9 images, but labels of shape"),
        ({"images": PIXELS, "labels": np.ones((9, 3))}, "take the softmax"),
        ({"images": PIXELS * np.nan, "labels": REAL.labels}, "must be finite numbers"),
        ({"images": PIXELS[:0], "labels": REAL.labels[:0]}, "not empty"),
        ({"images": PIXELS, "labels": np.array([None] * 9)}, "unpickles nothing"),
    ],
)
def test_a_set_that_cannot_be_scored_is_refused_with_the_cause(arrays, message, tmp_path):
    np.savez(tmp_path / "set.npz", **arrays)
    with pytest.raises(SpecError, match=message):
        score(tmp_path / "set.npz")


def test_a_file_from_torch_save_is_not_opened(tmp_path):
    torch.save({"images": torch.zeros(1)}, tmp_path / "set.pt")
    with pytest.raises(SpecError, match=r"save the set with numpy\.savez"):
        score(tmp_path / "set.pt")


def test_a_set_is_not_scored_on_images_that_it_was_made_from(tmp_path):
    run(small_spec("dm"), out=tmp_path)
    with pytest.raises(SpecError, match="made from the validation images too"):
        score(tmp_path, evaluation={"split": "validation"})


def test_the_whole_data_is_scored_under_its_noisy_labels():
    evaluation = BRIEF_EVALUATION | {"epochs": None, "whole_epochs": 40, "baseline": True}
    clean, noisy = (
        score("whole", evaluation=evaluation, noise={"kind": "asymmetric", "rate": rate}).report
        for rate in (0, 1)
    )
    assert clean.evaluations[0].clean.mean > 0.9 > 0.1 > noisy.evaluations[0].clean.mean
    assert (clean.evaluations[0].recipe.length, clean.baseline, clean.set_bytes) == (40, None, 0)


def test_a_set_without_its_teacher_is_scored_only_with_hard_labels_and_as_the_job_asks(tmp_path):
    run(small_spec("sre2l"), out=tmp_path)
    (tmp_path / "teacher.safetensors").unlink()
    with pytest.raises(SpecError, match="came without the teacher"):
        score(tmp_path)
    report = score(
        tmp_path, evaluation=EVALUATION | {"protocol": "standard"}, augmentation={"flip": False}
    ).report
    assert not report.evaluations[0].recipe.flip
