from dataclasses import replace

import numpy as np
import pytest
import torch

from decoct_core import cautions, findings
from decoct_core.data.real import UNLABELLED
from decoct_core.randomness import Stream
from decoct_core.robust.golden import sort_by_unmixing, sort_labels
from tests.engine import assemble, digits, run, small_spec

QUICK = {"method": "random", "rdc": True, "effort": "quick", "evaluation": None}


def test_labels_are_kept_replaced_or_left_over():
    losses = np.array([0.1, 0.12, 0.09, 0.11, 9.0, 8.0, 10.0, 9.5])
    second = np.array([0.99, 0.5, 0.5, 0.5, 0.96, 0.94, 0.01, 0.97])
    given = np.array([0, 1, 0, 1, 0, 0, 1, 1])
    clean, labels = sort_labels(losses, np.stack([1 - second, second], 1), given, confidence=0.95)
    assert clean.tolist() == [True] * 4 + [False] * 4
    assert labels.tolist() == [0, 1, 0, 1, 1, UNLABELLED, 0, 1]


def test_equal_losses_doubt_nothing():
    clean, _ = sort_labels(np.ones(4), np.full((4, 2), 0.5), np.array([0, 1, 0, 1]), confidence=0.95)
    assert clean.all()


def test_the_golden_set_is_far_cleaner_than_the_given_labels():
    report = run(QUICK | {"noise": {"kind": "symmetric", "rate": 0.4}}, digits()).report
    last = report.rdc[-1]
    assert report.dataset.wrong_labels == pytest.approx(0.4, abs=1e-3)
    assert [each.epoch for each in report.rdc] == list(range(5, 21))
    assert last.clean + last.unclean == last.golden + last.leftover == 1297
    assert last.golden == last.clean + last.relabelled
    assert min(last.clean_precision, last.clean_recall, last.golden_accuracy) > 0.85


def test_the_figures_of_an_epoch_follow_their_definitions():
    learner = assemble(small_spec("dm", "rdc")).learner
    learner.sortings, learner.real.given = 1, np.array([0, 0, 1, 1, 2, 2])
    learner.clean = torch.tensor([[True, True, True, False, False, False]])
    learner.golden = torch.tensor([[0, 0, 1, 0, 1, UNLABELLED]])
    (epoch,) = findings.rdc_epochs(learner, true_labels=np.array([0, 1, 1, 0, 2, 2]))
    assert (epoch.clean, epoch.unclean, epoch.relabelled, epoch.golden, epoch.leftover) == (3, 3, 2, 5, 1)
    assert (epoch.clean_precision, epoch.clean_recall) == (2 / 3, 2 / 4)
    assert (epoch.relabelling_accuracy, epoch.golden_accuracy) == (1 / 2, 3 / 5)


@pytest.mark.parametrize("rare", [3, 8, 9])
def test_a_rare_class_is_not_taken_for_noise(rare):
    dataset = digits()
    labels = dataset.train.labels
    rows = np.concatenate(
        [np.flatnonzero(labels == each)[: 6 if each == rare else 120] for each in range(10)]
    )
    real = assemble(QUICK, replace(dataset, train=dataset.train[rows])).real
    assert (real.labels[real.given == rare] == rare).mean() >= 0.9


def test_a_class_that_the_golden_set_empties_keeps_its_given_images_and_is_named():
    assembly = assemble(small_spec("dm"))
    real = assembly.real
    real.relabel(np.where(real.given == 1, UNLABELLED, real.given))
    assert (real.given[real.by_class(Stream(0), 4)[1]] == 1).all()
    assert real.take(np.arange(len(real)))[1].tolist() == real.given.tolist()
    assert list(cautions.about_classes(assembly.plan, ["a", "b", "c"], real)) == [
        "RDC's golden set has no image of class 'b', so that class kept its given labels."
    ]


def test_the_contrast_is_a_tenth_of_the_matching_gradient_where_no_paper_weighs_it():
    method = assemble(small_spec("dm", "rdc")).method()
    values = method.images.values
    values.grad = (matching := torch.full_like(values, 0.3)).clone()
    method.seams.extra_loss(method.images, Stream(0))
    assert float((values.grad - matching).norm() / matching.norm()) == pytest.approx(0.1, rel=1e-4)


def test_the_images_never_affect_the_learner():
    first, second = (run(small_spec("idm", "rdc", ipc=ipc)).report.rdc for ipc in (1, 3))
    assert len(first) == 3
    assert first == second


def test_acc_dd_sorts_only_late_in_each_cycle_and_then_starts_again():
    assembly = assemble(
        small_spec(
            "acc-dd", rdc={"batch": 8}, settings={"steps": 20}, noise={"kind": "symmetric", "rate": 0.3}
        )
    )
    method, sortings = assembly.method(), []
    for index in range(method.steps):
        sortings.append(assembly.learner.sortings)
        if not sortings[-1]:
            assert np.array_equal(assembly.real.labels, assembly.real.given)
        method.step(index)
    assert sortings == ([0] * 6 + [1] * 2 + [2] * 2) * 2
    assert assembly.plan.rdc.features == "logits"


TWO_STAGE = {"method": "random", "relabel": "dividemix", "effort": "quick", "evaluation": None}


def test_dividemix_mends_most_wrong_labels():
    report = run(TWO_STAGE | {"noise": {"kind": "symmetric", "rate": 0.4}}, digits()).report
    assert report.relabelling.accuracy > 0.8


def test_dividemix_does_not_take_a_rare_class_for_noise():
    dataset = digits()
    rows = [np.flatnonzero(dataset.train.labels == each)[: 6 if each == 8 else 120] for each in range(10)]
    real = assemble(TWO_STAGE, replace(dataset, train=dataset.train[np.concatenate(rows)])).real
    assert (real.labels[real.given == 8] == 8).mean() >= 0.9


def test_unmixing_finds_the_classes_behind_asymmetric_noise():
    """The network is ideal: it predicts the given label's true odds, for images of varying clarity."""
    draw, transition = np.random.default_rng(0), 0.6 * np.eye(4) + 0.4 * np.roll(np.eye(4), 1, axis=1)
    odds = draw.dirichlet([0.15] * 4, 4000)
    true = (odds.cumsum(1) < draw.random((4000, 1))).sum(1)
    given = (true + (draw.random(4000) < 0.4)) % 4
    clean, golden = sort_by_unmixing(odds @ transition, given)
    kept = golden >= 0
    assert kept.mean() == pytest.approx(0.6, abs=0.05)
    assert ((golden == true)[kept].mean() > 0.97, (kept & ~clean).sum() > 500) == (True, True)
