import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from decoct.preprocess import Preprocess
from decoct.settings.attacks import Attack
from decoct_core.evaluation.attacks import pgd
from decoct_core.evaluation.classifier import Classifier
from decoct_core.evaluation.curvature import top_eigenvalues
from decoct_core.randomness import Stream
from tests.engine import BRIEF_EVALUATION, assemble, run, small_spec

PREPROCESS = Preprocess(torch.tensor([0.5]), torch.tensor([0.25]))


def linear(weights):
    return Classifier(PREPROCESS, lambda inputs: inputs.flatten(1) @ weights, images_per_pass=64)


@pytest.mark.parametrize("confidence", [1, 1000], ids=["unsure", "so sure that softmax saturates"])
@pytest.mark.parametrize(("norm", "eps", "dual"), [("linf", 0.01, 1), ("l2", 0.05, 2)])
def test_pgd_reaches_the_closed_form_of_a_linear_model(norm, eps, dual, confidence):
    generator = torch.Generator().manual_seed(0)
    weights = confidence * torch.randn(16, 2, generator=generator)
    images = 0.3 + 0.4 * torch.rand(300, 1, 4, 4, generator=generator)
    classifier = linear(weights)
    logits = classifier(images)
    labels, margins = logits.argmax(1), (logits[:, 0] - logits[:, 1]).abs()
    robust = margins > eps * (weights[:, 0] - weights[:, 1]).norm(dual) / 0.25

    attack = Attack(name="pgd", norm=norm, eps=eps, step_size=eps / 4, steps=60)
    assert 0.3 < robust.float().mean() < 0.9
    assert torch.equal(
        classifier.is_right(pgd(classifier, images, labels, attack, Stream(0)), labels), robust
    )


@given(
    norm=st.sampled_from(["linf", "l2"]),
    eps=st.floats(0, 1),
    step_size=st.floats(0, 2),
    fill=st.sampled_from([0.0, 1.0, 0.4]),
    seed=st.integers(0, 99),
)
def test_an_attack_stays_within_its_radius_and_the_pixel_range(norm, eps, step_size, fill, seed):
    classifier = linear(torch.randn(16, 3, generator=torch.Generator().manual_seed(seed)))
    images, attack = (
        torch.full((6, 1, 4, 4), fill),
        Attack(name="pgd", norm=norm, eps=eps, step_size=step_size),
    )
    attacked = pgd(classifier, images, torch.arange(6) % 3, attack, Stream(seed))
    assert 0 <= attacked.min() <= attacked.max() <= 1
    assert (attacked - images).flatten(1).norm(2 if norm == "l2" else torch.inf, dim=1).max() <= eps + 1e-6


def test_accuracy_is_the_clean_one_at_zero_radius_and_nothing_at_a_huge_one():
    attacks = [{"name": name, "eps": eps} for name, eps in [("linf", 0), ("l2", 0), ("linf", 1)]]
    spec = small_spec("dm", evaluation=BRIEF_EVALUATION | {"epochs": 30}, attacks=attacks)
    (result,) = run(spec).report.evaluations
    assert result.clean.mean > 0.5
    assert [attack.runs for attack in result.attacks] == [result.clean.runs, result.clean.runs, [0, 0]]


def test_an_attack_can_be_limited_to_a_sample():
    spec = small_spec("dm", evaluation=BRIEF_EVALUATION, attacks=["l2", {"name": "linf-strong", "images": 5}])
    assert [attack.images for attack in run(spec).report.evaluations[0].attacks] == [24, 5]


@pytest.mark.usefixtures("float64")
def test_the_top_eigenvalue_is_that_of_the_dense_hessian():
    assembly = assemble(small_spec("dm"))
    classifier = Classifier(assembly.preprocess, assembly.blueprint.build(Stream(0)), 64)
    images, labels = assembly.real.images[:3] / 255, torch.arange(3)
    expected = []
    for image, label in zip(images[:, None], labels[:, None], strict=True):
        hessian = torch.autograd.functional.hessian(
            lambda x, y=label: F.cross_entropy(classifier(x), y), image
        )
        expected.append(torch.linalg.eigvalsh(hessian.reshape(192, 192))[-1])
    assert_close(
        top_eigenvalues(classifier, images, labels, Stream(0)), torch.stack(expected), rtol=1e-4, atol=0
    )


def test_curvature_is_reported_for_each_student():
    spec = small_spec("dm", evaluation=BRIEF_EVALUATION | {"curvature": True})
    curvature = run(spec).report.evaluations[0].curvature
    assert curvature.images == 24
    for score in (curvature.top_eigenvalue, curvature.gradient_norm, curvature.gradient_change):
        assert len(set(score.runs)) == 2
        assert min(score.runs) > 0


@pytest.mark.parametrize(("protocol", "whitens"), [("native", True), ("standard", False), ("short", False)])
def test_only_the_native_protocol_whitens(protocol, whitens):
    outcome = run(small_spec("idm", evaluation=BRIEF_EVALUATION | {"protocol": protocol}))
    assert outcome.report.evaluations[0].recipe.whiten is whitens
