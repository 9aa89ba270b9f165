import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from decoct.preprocess import Preprocess
from decoct_core.data.dataset import Split
from decoct_core.evaluation.attacks import assaults, descend
from decoct_core.evaluation.classifier import Classifier
from decoct_core.evaluation.exam import Exam
from decoct_core.randomness import Stream
from decoct_core.training import Trainer
from tests.engine import BRIEF_EVALUATION, assemble, blobs, digits, plan_for, run, small_spec

PREPROCESS = Preprocess(torch.tensor([0.5]), torch.tensor([0.25]))


def planned(**attack):
    return plan_for({"attacks": [attack]}, blobs(shape=(1, 32, 32))).attacks[0]


def linear(weights):
    return Classifier(PREPROCESS, lambda inputs: inputs.flatten(1) @ weights, images_per_pass=64)


def linear_problem(classes, confidence=1, images=200):
    """A classifier, images far from black and white, and each one's margins and slopes towards the others."""
    generator = torch.Generator().manual_seed(0)
    weights = confidence * torch.randn(25, classes, generator=generator)
    pixels = torch.randint(77, 178, (images, 1, 5, 5), generator=generator, dtype=torch.uint8)
    logits = linear(weights)(pixels / 255)
    best, labels = logits.max(1)
    slopes = (weights.T[labels, None] - weights.T) / 0.25
    return linear(weights), Split(pixels.numpy(), labels.numpy()), best[:, None] - logits, slopes


def distances(margins, slopes, norm):
    """To the nearest decision boundary, in closed form."""
    return (margins / slopes.norm(1 if norm == "linf" else 2, dim=2)).nan_to_num(torch.inf).amin(1)


def examined(classifier, split, attack, classes):
    exam = Exam(classifier, split, Stream(0), assaults(attack, classes))
    for index in range(exam.steps):
        exam.step(index)
    return exam


@pytest.mark.parametrize("confidence", [1, 1000], ids=["unsure", "so sure that softmax saturates"])
@pytest.mark.parametrize(
    "attack",
    [
        {"name": "fgsm", "eps": 0.01},
        {"name": "fgsm", "norm": "l2", "eps": 0.05},
        {"name": "pgd", "eps": 0.01},
        {"name": "pgd100", "norm": "l2", "eps": 0.05},
        {"name": "mim", "eps": 0.01},
    ],
    ids=str,
)
def test_gradient_attacks_reach_the_closed_form_of_two_linear_classes(attack, confidence):
    classifier, split, margins, slopes = linear_problem(2, confidence)
    exam = examined(classifier, split, attack := planned(**attack), 2)
    robust = distances(margins, slopes, attack.norm) > attack.eps
    assert 0.3 < robust.float().mean() < 0.9
    assert torch.equal(exam.standing(), robust[exam.rows])


@pytest.mark.parametrize(("norm", "eps"), [("linf", 0.01), ("l2", 0.03)])
def test_autoattack_reaches_the_closed_form_of_ten_linear_classes(norm, eps):
    classifier, split, margins, slopes = linear_problem(10, images=100)
    exam = examined(classifier, split, planned(name="autoattack", norm=norm, eps=eps, queries=200), 10)
    robust = distances(margins, slopes, norm) > eps
    assert 0.2 < robust.float().mean() < 0.8
    assert torch.equal(exam.standing(), robust[exam.rows])


def test_cw_finds_the_distance_to_a_linear_boundary():
    classifier, split, margins, slopes = linear_problem(2)
    exam = examined(classifier, split, planned(name="cw", steps=300), 2)
    excess = exam.distortion / distances(margins, slopes, "l2")[exam.rows]
    assert exam.accuracy() == 0
    assert 0.999 < excess.min() <= excess.median() < 1.05


@pytest.mark.parametrize(("norm", "eps"), [("linf", 0.05), ("l2", 0.3)])
def test_pgd_agrees_with_the_adversarial_robustness_toolbox(norm, eps):
    from art.attacks.evasion import ProjectedGradientDescent
    from art.estimators.classification import PyTorchClassifier

    dataset = digits()
    assembly = assemble(small_spec("dm", network={"width": 16}), dataset)
    network = assembly.blueprint.build(Stream(0))
    Trainer(
        network, assembly.plan.recipe.model_copy(update={"length": 4, "batch": 32}), assembly.real, Stream(0)
    ).turn(0)
    classifier = Classifier(assembly.preprocess, network, 64)
    images, labels = (
        torch.from_numpy(dataset.test.images[:200]) / 255,
        torch.from_numpy(dataset.test.labels[:200]),
    )
    attack = planned(name="pgd", norm=norm, eps=eps, step_size=eps / 4, random_start=False)
    ours = descend(classifier, images, labels, Stream(0), attack, until_fooled=False)

    model = PyTorchClassifier(
        network,
        torch.nn.CrossEntropyLoss(),
        (1, 8, 8),
        10,
        clip_values=(0, 1),
        preprocessing=(0.5, 0.2),
        device_type="cpu",
    )
    toolbox = ProjectedGradientDescent(
        model, np.inf if norm == "linf" else 2, eps, eps / 4, max_iter=10, batch_size=200, verbose=False
    )
    theirs = torch.from_numpy(toolbox.generate(images.numpy(), labels.numpy()))
    clean, robust, expected = (
        classifier.is_right(each, labels).float().mean() for each in (images, ours, theirs)
    )
    assert 0.1 < robust < clean - 0.1
    assert_close(robust, expected, atol=0.015, rtol=0)
    if norm == "linf":  # under ℓ₂ it clips before it projects, and we after
        assert ((ours - theirs).abs() < 1e-5).float().mean() > 0.98


@settings(max_examples=12)
@given(
    eps=st.floats(1e-6, 1),
    fill=st.sampled_from([0.0, 1.0, 0.4]),
    seed=st.integers(0, 99),
    shape=st.sampled_from([(8, 8), (7, 10), (19, 8), (33, 24)]),
)
@pytest.mark.parametrize(
    "attack",
    [
        {"name": "mim"},
        *(
            {"norm": norm} | each
            for norm in ("linf", "l2")
            for each in (
                {"name": "pgd"},
                {"name": "fgsm"},
                {"name": "square", "queries": 8},
                {"name": "autoattack", "steps": 2, "queries": 3},
            )
        ),
    ],
    ids=str,
)
def test_an_attack_stays_within_its_radius_and_the_pixel_range(attack, eps, fill, seed, shape):
    images, attack = torch.full((3, 1, *shape), fill), planned(**attack, eps=eps)
    classifier = linear(torch.randn(images[0].numel(), 4, generator=torch.Generator().manual_seed(seed)))
    for assault in assaults(attack, 4).values():
        attacked = assault(classifier, images, classifier(images).argmax(1), Stream(seed))
        assert 0 <= attacked.min() <= attacked.max() <= 1
        assert (attacked - images).flatten(1).norm(
            2 if attack.norm == "l2" else torch.inf, dim=1
        ).max() <= eps + 1e-6


def test_a_fooled_image_costs_no_more_work():
    classifier, split, *_ = linear_problem(2)
    passes = []
    counting = Classifier(
        PREPROCESS, lambda inputs: passes.append(len(inputs)) or classifier.network(inputs), 1000
    )
    exam = examined(counting, split, planned(name="pgd100", eps=0.03), 2)
    assert passes[-2] == exam.standing().sum() < 100


def results(*attacks, dataset=None, **evaluation):
    spec = small_spec("dm", evaluation=BRIEF_EVALUATION | {"epochs": 30} | evaluation, attacks=list(attacks))
    return run(spec, dataset).report.evaluations[0]


def test_accuracy_is_the_clean_one_at_zero_radius_and_nothing_at_a_huge_one():
    names = ("linf", "l2", "fgsm", "mim", "square", "autoattack")
    result = results(*({"name": name, "eps": 0} for name in names), {"name": "linf", "eps": 1})
    assert result.clean.mean > 0.5
    assert [attack.runs for attack in result.attacks] == [result.clean.runs] * 6 + [[0, 0]]


def test_an_attack_can_be_limited_to_a_sample():
    assert [attack.images for attack in results("l2", {"name": "linf-strong", "images": 5}).attacks] == [
        24,
        5,
    ]


@pytest.mark.parametrize(
    ("classes", "name", "parts"),
    [(2, "autoattack-reduced", 3), (3, "autoattack-reduced", 3), (4, "autoattack", 4)],
)
def test_autoattack_on_few_classes_is_reduced_and_named_so(classes, name, parts):
    (attack,) = results({"name": "autoattack", "eps": 0.5}, dataset=blobs((8,) * classes), runs=1).attacks
    assert (attack.name, len(attack.after), attack.mean) == (name, parts, 0)


def test_the_worst_case_is_per_image_for_all_attacks_and_for_each_budget():
    result = results(
        {"name": "fgsm", "eps": 0.04},
        {"name": "l2", "eps": 1.5, "images": 20},
        {"name": "mim", "eps": 0.04},
        "cw",
    )
    overall, budget = result.worst_cases
    assert (overall.attacks, overall.images, budget.attacks, budget.images) == ([0, 1, 2, 3], 20, [0, 2], 24)
    assert budget.alone == pytest.approx([result.attacks[0].mean, result.attacks[2].mean])
    assert 0 < budget.mean <= min(budget.alone) < result.clean.mean
    assert overall.mean <= min(overall.alone)
    assert (result.attacks[3].eps, result.attacks[3].distortion > 0) == (None, True)


def test_accuracy_falls_along_the_radii_from_the_clean_one():
    result = results("linf", eps_curve=True)
    assert [255 * each.eps for each in result.eps_curve] == pytest.approx([0, 0.5, 1, 2, 4, 8, 16])
    means = [each.mean for each in result.eps_curve]
    assert means == sorted(means, reverse=True)
    assert means[0] == result.clean.mean > means[-1]


def test_hidden_gradients_are_warned_of(monkeypatch):
    plain = Classifier.__call__
    monkeypatch.setattr(
        Classifier, "__call__", lambda self, pixels: plain(self, (pixels * 255).round() / 255)
    )
    attacks = [{"name": "linf", "eps": 0.2}, {"name": "square", "eps": 0.2, "queries": 200}]
    spec = small_spec("dm", evaluation=BRIEF_EVALUATION | {"epochs": 30, "eps_curve": True}, attacks=attacks)
    square, curve = run(spec).report.warnings
    assert square.startswith("Square fools more images than the gradient attacks")
    assert curve.startswith("At ε = 0.0627, PGD still leaves")
