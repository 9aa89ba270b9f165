from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.backends import cudnn
from torch.testing import assert_close

from decoct.settings.attacks import pgd_of
from decoct.settings.recipes import Recipe
from decoct_core.data.dataset import Split
from decoct_core.evaluation.classifier import Classifier
from decoct_core.evaluation.curvature import BoundExam, spectrum, top_eigenpairs
from decoct_core.evaluation.exam import Exam
from decoct_core.evaluation.ranking import label_robust_score
from decoct_core.evaluation.student import Course, Student
from decoct_core.neighbours import nearest_real
from decoct_core.randomness import Stream
from decoct_core.training import TensorExamples
from tests.engine import BRIEF_EVALUATION, MemoryShelf, assemble, blobs, digits, memory_host, run, small_spec


def report_of(method="dm", dataset=None, host=None, settings={}, **evaluation):  # noqa: B006
    return run(
        small_spec(method, settings=settings, evaluation=BRIEF_EVALUATION | evaluation), dataset, host
    ).report


@pytest.mark.usefixtures("float64")
def test_the_spectrum_and_its_top_pair_are_those_of_the_dense_hessian():
    assembly = assemble(small_spec("dm"))
    classifier = Classifier(assembly.preprocess, assembly.blueprint.build(Stream(0)), images_per_pass=50)
    images, labels = assembly.real.images[:3] / 255, torch.arange(3)
    tops, directions = top_eigenpairs(classifier, images, labels, Stream(0))
    for image, label, top, direction in zip(images, labels, tops, directions, strict=True):
        hessian = torch.autograd.functional.hessian(
            lambda x, y=label: F.cross_entropy(classifier(x[None]), y[None]), image
        )
        values, vectors = torch.linalg.eigh(hessian.reshape(192, 192))
        assert values[0] < 0 < values[-1]
        assert_close(spectrum(classifier, image, label), values.flip(0))
        assert_close(top, values[-1], rtol=1e-4, atol=0)
        assert abs(direction @ vectors[:, -1]) > 0.999


def test_the_bound_is_its_terms_and_is_tight_at_a_small_radius():
    curvature = (
        report_of(curvature={"radius": 1e-3, "images": 6, "spectrum_images": 6}).evaluations[0].curvature
    )
    loss, slope, top = curvature.loss.mean, curvature.gradient_norm.mean, curvature.top_eigenvalue.mean
    assert curvature.bound.mean == pytest.approx(loss + 1e-3 * slope + 1e-6 * top / 2)
    assert curvature.adversarial_loss.mean - loss == pytest.approx(curvature.bound.mean - loss, rel=0.05)
    assert (len(curvature.eigenvalues), curvature.eigenvalues[0]) == (192, pytest.approx(top, rel=1e-3))
    assert 0 < curvature.cosine.mean <= 1
    assert len(set(curvature.gradient_change.runs)) == 2


@pytest.mark.parametrize(("protocol", "whitens"), [("native", True), ("standard", False), ("short", False)])
def test_only_the_native_protocol_whitens(protocol, whitens):
    assert report_of("idm", protocol=protocol).evaluations[0].recipe.whiten is whitens


def test_balanced_accuracy_is_the_mean_over_the_classes_that_are_scored():
    dataset = blobs((16, 16, 16))
    rows = np.concatenate(
        [np.flatnonzero(dataset.test.labels == label)[:count] for label, count in [(0, 8), (2, 2)]]
    )
    labels = dataset.test.labels[rows].copy()
    labels[:2] = 2  # so that two of the four in that class are missed
    result = report_of(
        dataset=replace(dataset, test=Split(dataset.test.images[rows], labels)), epochs=60
    ).evaluations[0]
    assert (result.per_class, result.balanced.mean, result.clean.mean) == ([1, None, 0.5], 0.75, 0.8)


def test_a_set_that_is_no_better_than_random_images_is_warned_of():
    report = report_of("dc", settings={"steps": 0}, baseline=True, epochs=30)
    assert report.baseline.gain == report.evaluations[0].clean.mean - report.baseline.clean.mean < 0
    assert report.warnings[0].startswith("Condensing did not help: students of this set reach")


def test_the_baseline_is_shared_by_jobs_with_the_same_recipe_and_ipc():
    cache = MemoryShelf()
    first, second = (
        report_of(method, host=memory_host(cache=cache), baseline=True) for method in ("dm", "dsa")
    )
    assert (second.from_cache, second.baseline.clean) == (["evaluate"], first.baseline.clean)
    assert report_of("dc", host=memory_host(cache=cache), baseline=True).from_cache == []
    assert report_of("random", baseline=True).baseline is None


def test_lrs_reproduces_the_rdc_papers_table_8_from_points():
    published = [
        *((50.27, 22.82, -0.1565), (48.09, 25.00, -0.1565), (28.20, 11.08, -0.1564), (17.46, 21.82, 3.607)),
        *((23.62, 22.81, 0.1272), (18.56, 22.81, 3.407), (29.00, 18.17, -0.1547), (20.84, 26.33, 6.464)),
    ]
    for hlr, ior, lrs in published:
        assert label_robust_score(hlr, ior) == pytest.approx(lrs, abs=0.0025)
    assert label_robust_score(0.2084, 0.2633) == pytest.approx(0.281, abs=0.001)


@pytest.mark.parametrize("method", ["dc", "dd", "datm", "frepo", "sre2l"])
def test_ranking_compares_with_the_whole_data_and_random_images_under_any_recipe(method):
    report = report_of(method, ranking=True, whole_epochs=20, runs=1)
    ranking, accuracy, others = report.ranking, report.evaluations[0].clean.mean, report.ranking.accuracies
    assert (ranking.hlr, ranking.ior) == (others["whole"] - others["hard"], accuracy - others["random"])
    assert accuracy in (others["augmented"], others["bare"])
    assert others["whole"] > 0.8
    assert 0 < min(ranking.lrs, ranking.ars) <= max(ranking.lrs, ranking.ars) < 1


@pytest.mark.parametrize("method", ["dm", "idm"], ids=["normalised", "whitened"])
def test_adversarial_training_perturbs_within_eps_and_does_not_clip(method):
    assembly = assemble(small_spec(method))
    preprocess, pixels, labels = (
        assembly.preprocess,
        3 * assembly.real.pixels(np.arange(6)) - 1,
        torch.arange(6) % 3,
    )
    course = Course(
        TensorExamples(preprocess(pixels), labels), preprocess, adversary=pgd_of(assembly.plan.dataset)
    )
    network = assembly.blueprint.build(Stream(0))
    inputs, _ = Student(network, Recipe(augmentation="none", shuffle=False), course, Stream(0)).views(0)
    assert (preprocess.to_pixels(inputs) - pixels).abs().max() == pytest.approx(2 / 255, abs=1e-4)
    assert F.cross_entropy(network(inputs), labels) > F.cross_entropy(network(preprocess(pixels)), labels)


def test_a_gpu_may_round_convolutions_while_students_train_but_not_while_they_are_attacked(monkeypatch):
    rounding = {}

    def noting(task):
        def step(self, index, step=task.step):
            rounding.setdefault(task, set()).add((cudnn.enabled, cudnn.allow_tf32))
            return step(self, index)

        monkeypatch.setattr(task, "step", step)

    for task in (Student, Exam, BoundExam):
        noting(task)
    report_of(curvature={"images": 2, "spectrum_images": 0})
    assert rounding == {Student: {(True, True)}, Exam: {(True, False)}, BoundExam: {(True, False)}}


def test_adversarial_training_is_marked_and_timed():
    result = report_of(adversarial_training=True).evaluations[0]
    assert result.adversarial_training
    assert len(result.training_seconds.runs) == 2


def test_a_near_copy_is_found_through_shrinking_contrast_and_faint_noise():
    real = blobs(shape=(3, 16, 16)).train
    pixels = torch.from_numpy(real.images) / 255
    noise = torch.randn(pixels.shape, generator=torch.Generator().manual_seed(0))
    copies = F.avg_pool2d(0.3 + 2 * pixels[[5, 9]] + 0.02 * noise[:2], 2)
    means = F.avg_pool2d(pixels[real.labels == 0].mean(0, keepdim=True), 2)
    neighbours = nearest_real(torch.cat([copies, means, torch.zeros_like(means)]), real)
    assert neighbours.rows[:2].tolist() == [5, 9]
    assert (neighbours.ratios < 0.5).tolist() == [True, True, False, False]


def test_a_set_from_noise_that_has_learnt_a_real_image_says_so():
    dataset = digits()
    one_each = replace(dataset, train=dataset.train[np.unique(dataset.train.labels, return_index=True)[1]])
    spec = small_spec(
        "dm", ipc=1, network={"name": "mlp"}, settings={"start": "noise", "steps": 300, "image_rate": 3}
    )
    outcome = run(spec, one_each)
    assert outcome.report.nearest.near_copies > 0
    assert outcome.condensed.metadata.contains_real_images
