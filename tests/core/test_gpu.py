"""Run by `make test-gpu`, as the other tests hide the GPU. TESTED_DEVICE=cpu rehearses them."""

import os

import pytest
import torch

from decoct_core import pipeline, placement
from decoct_core.device import GPU_SWITCH
from decoct_core.replay import Replay
from tests.engine import (
    BRIEF_EVALUATION,
    COMBINATIONS,
    DIVIDEMIX,
    NARROW,
    NOISE,
    run,
    run_with_stops,
    small_spec,
)

DEVICE = os.environ.get("TESTED_DEVICE", "cuda")
ATTACKS = [
    *("linf", "l2", "fgsm", "mim"),
    {"name": "cw", "steps": 5},
    {"name": "square", "queries": 10},
    {"name": "autoattack", "steps": 3, "queries": 5},
]
SPECS = {
    **{
        " + ".join((method, *chosen)): small_spec(method, *chosen, noise=NOISE)
        for method, chosen in COMBINATIONS
    },
    "dividemix": small_spec("dm", relabel=DIVIDEMIX, noise=NOISE),
    "resnet18": small_spec("dsa", network={"name": "resnet18", "width": 8}),
    "batch norm": small_spec("idm", "guard", network=NARROW | {"norm": "batch"}),
}


@pytest.fixture
def run_on(monkeypatch):
    if DEVICE == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU is visible")
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    monkeypatch.setenv(GPU_SWITCH, "1")

    def running(device, spec, how=run):
        monkeypatch.setattr(pipeline, "pick_device", lambda: torch.device(device))
        return how(spec)

    return running


def assert_alike(ours, theirs):
    """A ReLU that rounding flips can turn a step of Adam around, so this bounds the whole, not each value."""
    assert ours.stored.keys() == theirs.stored.keys()
    for name, tensor in theirs.stored.items():
        assert (ours.stored[name] - tensor).double().norm() <= 0.02 * tensor.double().norm(), name


@pytest.mark.parametrize("switch", ["0", "1"], ids=["plain", "tuned"])
@pytest.mark.parametrize("spec", SPECS.values(), ids=SPECS)
def test_a_job_on_the_gpu_agrees_with_the_cpu_even_if_it_keeps_stopping(spec, switch, run_on, monkeypatch):
    """Only the unbroken one runs long enough to replay its graphs."""
    monkeypatch.setenv(GPU_SWITCH, switch)
    reference, (resumed, _) = run_on("cpu", spec), run_on(DEVICE, spec, run_with_stops)
    assert_alike(resumed, reference)
    assert_alike(run_on(DEVICE, spec), reference)


@pytest.mark.parametrize("method", ["auto", "dm", "dc", "mtt"])
def test_compiled_passes_agree_with_plain_ones_on_the_cpu(method, run_on, monkeypatch):
    """Between them, these take every kind of derivative."""
    spec = small_spec(method, "guard", ipc=8, evaluation=BRIEF_EVALUATION, attacks=["linf"])
    plain = run_on("cpu", spec)
    monkeypatch.setattr(placement, "_WORTH_COMPILING_SECONDS", 0)
    compiled = run_on(DEVICE, spec)
    assert compiled.report.plan["arithmetic"] == "compiled"
    assert_alike(compiled, plain)


def test_students_attacks_and_curvature_agree_with_the_cpu(run_on):
    evaluation = BRIEF_EVALUATION | {"runs": 1, "curvature": {"spectrum_images": 2}, "eps_curve": True}
    spec = small_spec("random", attacks=ATTACKS, evaluation=evaluation)
    ours, theirs = (run_on(device, spec).report.evaluations[0] for device in (DEVICE, "cpu"))
    for score, reference in zip([ours.clean, *ours.attacks], [theirs.clean, *theirs.attacks], strict=True):
        assert score.mean == pytest.approx(reference.mean, abs=2 / 24)  # AutoAttack draws on the device
    assert ours.curvature.top_eigenvalue.mean == pytest.approx(theirs.curvature.top_eigenvalue.mean, rel=0.05)


def test_replayed_functions_take_turns_and_see_new_arguments_and_weights(run_on):
    replay, weight, calls = Replay(), torch.ones(3, device=DEVICE), []

    def scaled(values):
        calls.append(len(values))
        return [(values[:, None] * weight).sum(1)]

    for index in range(6):
        weight.fill_(index)
        for size in (2, 5):
            (result,) = replay(scaled, torch.arange(size, device=DEVICE) + index)
            assert result.tolist() == [3 * index * (index + each) for each in range(size)]
    assert calls == [2, 5] * (3 if DEVICE == "cuda" else 6)
