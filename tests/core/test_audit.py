import csv
from dataclasses import replace

import numpy as np
import pytest
import torch

from decoct_core.augment import Augmenter
from decoct_core.data import dataset as datasets
from decoct_core.randomness import Stream
from decoct_core.robust.audit import verdicts
from tests.engine import DIVIDEMIX, SYNTHESIS, blobs, digits, run, small_spec

AUDIT = {"task": "audit", "effort": "quick", "network": {"width": 16}}


def test_a_perfect_model_of_the_noisy_labels_flags_only_wrong_ones_and_nearly_all():
    draw = np.random.default_rng(0)
    true = np.arange(3000) % 3
    given = np.where(draw.random(3000) < 0.3, (true + 1) % 3, true)
    transition = 0.7 * np.eye(3) + 0.3 * np.roll(np.eye(3), 1, axis=1)
    doubt, suggested, order = verdicts(transition[true] + draw.uniform(0, 1e-3, (3000, 3)), given)
    assert np.array_equal(suggested[suggested != given], true[suggested != given])
    assert (suggested != given).sum() > 0.9 * (true != given).sum()
    assert (np.diff(doubt[order]) <= 0).all()


def test_labels_that_the_model_agrees_with_are_not_suspect():
    given = np.arange(300) % 3
    assert np.array_equal(verdicts(0.9 * np.eye(3)[given] + 0.1 / 3, given).suggested, given)


def test_an_audit_finds_wrong_labels_and_lists_the_most_doubted_first(tmp_path):
    dataset = digits()
    report = run(AUDIT | {"noise": {"kind": "symmetric", "rate": 0.3}}, dataset, out=tmp_path).report
    rows = list(csv.DictReader((tmp_path / "labels.csv").read_text().splitlines()))
    true = [dataset.classes[dataset.train.labels[int(row["file"].removeprefix("train/"))]] for row in rows]
    wrong, suspect = (
        np.array([row["given"] for row in rows]) != other
        for other in (true, [row["suggested"] for row in rows])
    )
    assert (len(rows), suspect.sum()) == (report.labels.audited, report.labels.suspects)
    assert 2 * (wrong & suspect).sum() / (wrong.sum() + suspect.sum()) == pytest.approx(report.labels.f1)
    assert report.labels.f1 > 0.85
    assert suspect[: suspect.sum()].all()


def test_a_rare_class_is_not_taken_for_wrong_labels(tmp_path):
    dataset = digits()
    rows = [np.flatnonzero(dataset.train.labels == each)[: 6 if each == 8 else 120] for each in range(10)]
    run(AUDIT, replace(dataset, train=dataset.train[np.concatenate(rows)]), out=tmp_path)
    rare = [
        row
        for row in csv.DictReader((tmp_path / "labels.csv").read_text().splitlines())
        if row["given"] == "8"
    ]
    assert [row["suggested"] for row in rare] == ["8"] * 6


@pytest.mark.parametrize(
    "spec", [small_spec("idm", "rdc"), small_spec("dm", relabel=DIVIDEMIX)], ids=["rdc", "dividemix"]
)
def test_a_job_that_sorts_labels_lists_them_with_names_as_text(spec, tmp_path):
    dataset = blobs()
    dataset.classes[0] = "=1+1"
    run(spec, dataset, out=tmp_path)
    head, *rows = csv.reader((tmp_path / "labels.csv").read_text().splitlines())
    assert (head, len(rows)) == (["file", "given", "suggested", "confidence"], 48)
    assert {row[1] for row in rows} == {"'=1+1", "class 1", "class 2"}


@pytest.mark.parametrize("method", SYNTHESIS)
def test_a_start_from_averages_shows_no_real_image_even_of_a_tiny_class(method):
    outcome = run(small_spec(method, settings={"start": "average", "steps": 0}), blobs((40, 40, 1)))
    assert (outcome.report.nearest.near_copies, outcome.condensed.metadata.contains_real_images) == (0, False)


@pytest.mark.parametrize("kind", ["dsa", "idc"])
def test_colours_stay_when_their_changes_are_switched_off(kind):
    flat = torch.tensor([0.2, 0.5, 0.9]).view(1, 3, 1, 1).repeat(4, 1, 32, 32)

    def middles(colour):
        views = [
            Augmenter(kind, flip=True, colour=colour)(flat, Stream(seed))[:, :, 16, 16] for seed in range(30)
        ]
        return {round(value, 4) for value in torch.cat(views).flatten().tolist()}

    assert middles(False) <= {0, 0.2, 0.5, 0.9} < middles(True) | {0, 0.2, 0.5, 0.9}


def test_a_part_too_large_to_copy_is_mapped_and_gives_the_same_set(monkeypatch):
    spec = small_spec("dm", train_images=40)
    in_memory = run(spec)
    monkeypatch.setattr(datasets, "_LARGEST_COPY_BYTES", 1000)
    assert isinstance(blobs().train[np.arange(40)].images, np.memmap)
    assert torch.equal(run(spec).images, in_memory.images)
