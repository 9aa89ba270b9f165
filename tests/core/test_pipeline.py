"""Whole jobs, with every method and flag."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from decoct.errors import SpecError
from decoct.settings.methods import METHODS
from decoct_core import device, methods
from decoct_core.data.dataset import Split
from decoct_core.host import Stopped
from decoct_core.loop import Diverged
from decoct_core.randomness import fixed_order
from tests.engine import (
    BRIEF_EVALUATION,
    COMBINATIONS,
    DIVIDEMIX,
    FLAGS,
    NARROW,
    NOISE,
    SMALL,
    SYNTHESIS,
    MemoryShelf,
    blobs,
    digits,
    memory_host,
    run,
    run_with_stops,
    small_spec,
)

every_combination = pytest.mark.parametrize(("method", "flags"), COMBINATIONS, ids=str)


def assert_resumes_exactly(spec):
    evaluation = BRIEF_EVALUATION | {"runs": 1} | (spec["evaluation"] or {})
    spec = {"noise": NOISE, "attacks": ["linf"]} | spec | {"evaluation": evaluation}
    whole, (resumed, stops) = run(spec), run_with_stops(spec)
    assert stops >= 2
    assert_close(resumed.stored, whole.stored, rtol=0, atol=0)
    assert resumed.figures() == whole.figures()


@every_combination
def test_a_job_that_is_stopped_again_and_again_equals_an_uninterrupted_one(method, flags):
    assert_resumes_exactly(small_spec(method, *flags))


@pytest.mark.parametrize(
    "spec",
    [
        small_spec("dm", guard=FLAGS["guard"] | {"pool": "online"}),
        small_spec("dsa", relabel=DIVIDEMIX),
        small_spec("mtt", settings={"image_optimizer": "sgd", "image_rate": 10}),
        small_spec("idm", "guard", "rdc", network=NARROW | {"norm": "batch"}),
        small_spec(
            "dm",
            attacks=["cw", {"name": "autoattack", "steps": 2, "queries": 2}],
            evaluation={
                "ranking": True,
                "whole_epochs": 2,
                "eps_curve": True,
                "adversarial_training": True,
                "curvature": {"spectrum_images": 2},
            },
        ),
    ],
    ids=["online pool", "dividemix", "sgd", "batch norm", "every exam"],
)
def test_other_forms_resume_exactly_too(spec):
    assert_resumes_exactly(spec)


@pytest.mark.parametrize("method", METHODS)
def test_the_only_refused_flag_is_guard_on_a_selection(method):
    assert method in SMALL
    if method in ("random", "herding", "k-center", "k-means"):
        with pytest.raises(SpecError, match=f"guard: {method} synthesises nothing"):
            run(small_spec(method, "guard"))
    else:
        assert (method, ("guard", "rdc")) in COMBINATIONS


def test_no_method_mentions_a_flag():
    for file in Path(methods.__file__).parent.glob("*.py"):
        assert not re.search(r"guard|rdc|golden|dividemix", file.read_text(), re.IGNORECASE), file


@pytest.mark.parametrize("method", SYNTHESIS)
def test_each_flag_and_the_seed_change_the_images(method):
    specs = [small_spec(name, *flags, noise=NOISE) for name, flags in COMBINATIONS if name == method]
    results = [run(spec).images.numpy().tobytes() for spec in [*specs, specs[0] | {"seed": 1}]]
    assert len(set(results)) == 5


@pytest.mark.parametrize("method", SYNTHESIS)
def test_the_contrast_itself_changes_the_images(method):
    without = run(small_spec(method, rdc=FLAGS["rdc"] | {"contrast_weight": 0}))
    assert not torch.equal(run(small_spec(method, "rdc")).images, without.images)


def test_the_global_generator_is_neither_read_nor_advanced():
    spec = small_spec(
        "auto", "rdc", "guard", evaluation=BRIEF_EVALUATION, attacks=["l2", {"name": "square", "queries": 5}]
    )
    outcomes = []
    for seed in (1, 2):
        state = torch.manual_seed(seed).get_state()
        outcomes.append(run(spec))
        assert torch.equal(torch.get_rng_state(), state)
    assert torch.equal(outcomes[0].images, outcomes[1].images)
    assert outcomes[0].figures() == outcomes[1].figures()


def test_the_test_set_does_not_affect_the_images():
    dataset, spec = blobs(), small_spec("auto", "rdc", "guard", evaluation=BRIEF_EVALUATION)
    other = replace(dataset, test=Split(255 - dataset.test.images, np.roll(dataset.test.labels, 1)))
    assert torch.equal(run(spec, dataset).images, run(spec, other).images)


def test_validation_images_do_not_affect_the_images():
    dataset = blobs((20, 20, 20))
    spec = small_spec("idm", evaluation=BRIEF_EVALUATION | {"split": "validation"})
    images = dataset.train.images.copy()
    images[fixed_order(60)[48:]] = 0
    first, second = run(spec, dataset), run(spec, replace(dataset, train=Split(images, dataset.train.labels)))
    assert (first.report.dataset.train, first.report.dataset.test) == (48, 12)
    assert torch.equal(first.images, second.images)


def test_a_second_job_takes_its_golden_set_and_teachers_from_the_cache():
    cache, spec = MemoryShelf(), small_spec("auto", "rdc", "guard", noise=NOISE)
    run(spec, host=memory_host(cache=cache))
    cached, fresh = run(spec | {"ipc": 3}, host=memory_host(cache=cache)), run(spec | {"ipc": 3})
    assert cached.report.from_cache == ["relabel", "prepare"]
    assert cached.report.rdc == fresh.report.rdc
    assert torch.equal(cached.images, fresh.images)


@pytest.mark.parametrize(
    ("first", "second"),
    [("mtt", "mtt"), ("datm", "datm"), ("sre2l", "sre2l"), ("acc-dd", "acc-dd"), ("herding", "k-means")],
)
def test_a_second_job_at_another_ipc_trains_no_network(first, second):
    cache, reports = MemoryShelf(), []
    run(small_spec(first), host=memory_host(cache=cache))
    cached = run(small_spec(second, ipc=7), host=memory_host(cache=cache, progress=reports.append))
    assert {each.stage for each in reports} == {"condense"}
    assert cached.report.from_cache == ["prepare"]
    assert torch.equal(cached.images, run(small_spec(second, ipc=7)).images)


def test_cleaned_labels_are_shared_between_methods():
    cache = MemoryShelf()
    run(small_spec("idm", relabel=DIVIDEMIX, noise=NOISE), host=memory_host(cache=cache))
    spec = small_spec("dc", relabel=DIVIDEMIX, noise=NOISE)
    cached, fresh = run(spec, host=memory_host(cache=cache)), run(spec)
    assert cached.report.from_cache == ["relabel"]
    assert cached.report.relabelling == fresh.report.relabelling
    assert torch.equal(cached.images, fresh.images)


def test_a_job_whose_cache_was_emptied_makes_it_again():
    checkpoints = MemoryShelf()
    first, second = (run(small_spec("sre2l"), host=memory_host(checkpoints=checkpoints)) for _ in range(2))
    assert_close(first.teacher.state_dict(), second.teacher.state_dict(), rtol=0, atol=0)


def test_progress_runs_once_through_all_the_experts():
    reports = []
    run(small_spec("mtt"), host=memory_host(progress=reports.append))
    preparing = [(each.done, each.total) for each in reports if each.stage == "prepare"]
    assert preparing == sorted(preparing)
    assert (preparing[0], preparing[-1]) == ((0, 1000), (1000, 1000))


@pytest.mark.parametrize(
    ("change", "shared"),
    [
        ({"guard": {"weight": 1}}, ["relabel"]),
        ({"method": {"name": "auto"} | SMALL["auto"] | {"teacher_epochs": 3}}, ["relabel"]),
        ({"rdc": FLAGS["rdc"] | {"confidence": 0.01}}, []),
        ({"noise": NOISE | {"seed": 1}}, []),
        ({"seed": 1}, []),
    ],
)
def test_the_cache_is_missed_when_what_it_depends_on_changes(change, shared):
    cache, spec = MemoryShelf(), small_spec("auto", "rdc", noise=NOISE)
    run(spec, host=memory_host(cache=cache))
    assert run(spec | change, host=memory_host(cache=cache)).report.from_cache == shared


def test_a_checkpoint_of_other_data_is_not_resumed():
    checkpoints, other = MemoryShelf(), blobs((17, 16, 15))
    run(small_spec("dm"), host=memory_host(checkpoints=checkpoints))
    again = run(small_spec("dm"), other, memory_host(checkpoints=checkpoints))
    assert torch.equal(again.images, run(small_spec("dm"), other).images)


@pytest.mark.parametrize("method", SYNTHESIS)
def test_an_absurd_image_rate_fails_with_the_step_and_the_setting(method):
    with pytest.raises(Diverged, match=r"diverged at step 1 of \d+; lower method.image_rate \(now 1e\+06\)"):
        run(small_spec(method, settings={"image_rate": 1e6}))


@pytest.mark.parametrize("method", ["dm", "idm"])
def test_a_learner_that_diverges_names_its_rate(method):
    with pytest.raises(Diverged, match=r"rdc\.rate"):
        run(small_spec(method, rdc=FLAGS["rdc"] | {"rate": 1e30}))


@pytest.mark.parametrize("shape", [(1, 28, 40), (3, 33, 47), (3, 28, 28)])
@pytest.mark.parametrize("method", ["auto", "idm", "acc-dd"])
def test_tiles_of_any_shape_stay_within_the_budget(method, shape):
    settings = {"whitening": None} if method == "idm" else {}
    outcome = run(small_spec(method, settings=settings, evaluation=BRIEF_EVALUATION), blobs((6, 6), shape))
    assert outcome.images.shape == (2 * 2 * 4, shape[0], shape[1] // 2, shape[2] // 2)
    assert torch.equal(
        outcome.condensed.images, F.interpolate(outcome.images, size=shape[1:], mode="bilinear")
    )


@pytest.mark.parametrize("method", SYNTHESIS)
def test_every_method_runs_on_grey_images_with_resnet(method):
    resnet = {"name": "resnet18", "width": 4}
    evaluation = BRIEF_EVALUATION | {"runs": 1, "networks": [resnet]}
    outcome = run(
        small_spec(method, "guard", "rdc", network=resnet, evaluation=evaluation), blobs(shape=(1, 9, 12))
    )
    assert outcome.images.isfinite().all()
    assert outcome.report.evaluations[0].network == "resnet18"


@pytest.mark.parametrize("method", [*SYNTHESIS, "herding"])
@pytest.mark.parametrize(
    "network",
    [
        *({"name": name, "width": 4} for name in ("lenet", "alexnet", "vgg11", "mlp", "preact-resnet18")),
        NARROW | {"norm": "batch", "depth": 2, "activation": "swish", "pooling": "max"},
    ],
    ids=lambda network: network["name"],
)
def test_any_method_runs_with_any_network_or_is_refused_with_the_reason(method, network):
    spec = small_spec(
        method, network=network, settings={"tiles": 2} | ({"steps": 2} if method in SYNTHESIS else {})
    )
    spec |= {"ipc": 1} | ({"guard": FLAGS["guard"]} if method in SYNTHESIS and "norm" in network else {})
    if (method, network["name"]) in [("sre2l", "mlp"), ("dd", "convnet"), ("dd", "preact-resnet18")]:
        with pytest.raises(SpecError, match=f"network: {method} .* statistics; choose"):
            run(spec)
    else:
        assert run(spec, blobs((5, 5), (1, 9, 12))).images.isfinite().all()


@pytest.mark.parametrize("ipc", [1, 3, 7, 100])
@pytest.mark.parametrize("method", SMALL)
def test_any_ipc_gives_that_many_images(method, ipc):
    outcome = run(small_spec(method, ipc=ipc, settings={"tiles": 1}))
    assert outcome.stored["labels"].bincount().tolist() == [ipc] * 3


def test_a_constant_channel_can_be_whitened():
    def coloured(split):
        return Split(
            np.concatenate([split.images, np.full_like(split.images, 200), split.images], 1), split.labels
        )

    dataset = replace(grey := digits(), train=coloured(grey.train), test=coloured(grey.test))
    evaluation = {"runs": 1, "epochs": 100, "networks": [{"name": "convnet", "width": 32}]}
    outcome = run(small_spec("idm", ipc=5, settings={"tiles": 1}, evaluation=evaluation), dataset)
    assert outcome.report.evaluations[0].recipe.whiten
    assert outcome.report.evaluations[0].clean.mean > 0.6


def test_a_job_goes_on_where_passes_have_another_size(monkeypatch):
    spec, checkpoints = small_spec("dm", evaluation=BRIEF_EVALUATION, attacks=["linf"]), MemoryShelf()
    reports = []
    halfway = memory_host(
        checkpoints=checkpoints,
        progress=reports.append,
        should_stop=lambda: reports[-1].stage == "evaluate",
    )
    with pytest.raises(Stopped):
        run(spec, host=halfway)
    monkeypatch.setattr(device, "images_per_pass", lambda *_: 2)
    resumed = run(spec, host=memory_host(checkpoints=checkpoints, progress=reports.append))
    start, stopped, resumed_at = [each.done for each in reports if each.stage == "evaluate"][:3]
    assert start < stopped == resumed_at
    assert resumed.report.evaluations[0].clean == run(spec).report.evaluations[0].clean


@pytest.mark.parametrize("whitening", [None, 0.1])
def test_untouched_images_are_exported_as_the_real_pixels(whitening):
    dataset = blobs()
    outcome = run(
        small_spec("idm", settings={"image_rate": 1e-12, "tiles": 1, "whitening": whitening}), dataset
    )
    real = torch.from_numpy(dataset.train.images) / 255
    nearest = torch.cdist(outcome.images.flatten(1), real.flatten(1)).argmin(1)
    assert_close(outcome.images, real[nearest], atol=1e-4, rtol=0)
    assert outcome.stored["labels"].tolist() == dataset.train.labels[nearest].tolist()


@pytest.mark.parametrize(("method", "real"), [("random", True), ("dm", True), ("dc", False)])
def test_a_set_says_whether_it_came_from_real_images(method, real):
    assert run(small_spec(method)).condensed.metadata.contains_real_images is real


@pytest.mark.parametrize("method", SMALL)
def test_small_and_empty_classes_are_named(method):
    outcome = run(small_spec(method, ipc=10, settings={"tiles": 1}), blobs((20, 0, 3, 20)))
    assert outcome.stored["labels"].bincount().tolist() == [10, 0, 10, 10]
    assert outcome.report.warnings == [
        "No training image is labelled 'class 1', so the set has none of that class.",
        "Class 'class 2' has 3 real images for 10 synthetic ones.",
    ]


@pytest.mark.parametrize("method", ["auto", "dc", "dsa", "dcc", "dm", "idm", "frepo"])
def test_a_synthesis_beats_random_selection_on_digits(method):
    student = {"name": "convnet", "width": 32}
    spec = {
        "ipc": 1,
        "effort": "quick",
        "network": student,
        "evaluation": {"runs": 1, "networks": [student], "baseline": False},
    }

    def accuracy(method):
        return run(spec | {"method": method}, digits()).report.evaluations[0].clean.mean

    assert accuracy({"name": method, "steps": 100}) > accuracy("random") + 0.05
