import pytest
import torch

from decoct_core import placement
from decoct_core.device import GPU_SWITCH, pick_device
from decoct_core.networks import fusion
from decoct_core.networks.blueprint import Blueprint
from decoct_core.networks.fusion import at_most, fastest_on
from decoct_core.randomness import Stream
from tests.engine import BRIEF_EVALUATION, SYNTHESIS, blobs, plan_for, run, small_spec

INPUTS = torch.from_numpy(Stream(0).generator().standard_normal((21, 3, 8, 8), "float32"))


@pytest.fixture(autouse=True)
def compiler():
    if fastest_on(pick_device()) == "eager":
        pytest.skip("there is no C++ compiler")


def built(arithmetic):
    plan = plan_for(small_spec("dm"), blobs())
    return Blueprint(plan.network, plan.dataset, torch.device("cpu"), arithmetic).build(Stream(0))


def outputs_and_gradients(network, count):
    inputs = INPUTS[:count].clone().requires_grad_()
    by_inputs = torch.autograd.grad(network(inputs).square().sum(), inputs)
    by_weights = torch.autograd.grad(
        (logits := network(INPUTS[:count])).square().sum(), list(network.parameters())
    )
    return [logits.detach(), *by_inputs, torch.cat([each.flatten() for each in by_weights])]


@pytest.mark.parametrize(("arithmetic", "tolerance"), [("compiled", 1e-5), ("bfloat16", 0.3)])
def test_a_compiled_pass_agrees_with_a_plain_one_at_any_batch_size(arithmetic, tolerance):
    """In a network this small, one ReLU that bfloat16 flips moves a gradient by a fifth."""
    for count in (21, 16, 3, 1):
        sides = (outputs_and_gradients(built(each), count) for each in (arithmetic, "eager"))
        for ours, plain in zip(*sides, strict=True):
            assert (ours - plain).norm() <= tolerance * plain.norm()


def test_pieces_agree_with_plain_passes_to_the_second_derivative():
    def derivatives(network):
        leaves = [INPUTS.clone().requires_grad_(), *network.parameters()]
        with at_most("piecewise"):
            assert fusion.is_piecewise(network) == (network.arithmetic != "eager")
            first = torch.autograd.grad(network(leaves[0]).sin().sum(), leaves, create_graph=True)
        return [*first, *torch.autograd.grad(sum(each.square().sum() for each in first), leaves)]

    assert built("compiled").usual_blocks == 2
    for ours, plain in zip(derivatives(built("compiled")), derivatives(built("eager")), strict=True):
        assert (ours - plain).norm() <= 1e-4 * plain.norm()


@pytest.mark.parametrize(
    ("switch", "has_triton", "has_bfloat16", "expected"),
    [
        ("", True, True, "eager"),
        ("0", True, True, "eager"),
        ("1", False, True, "eager"),
        ("1", True, False, "compiled"),
        ("1", True, True, "bfloat16"),
    ],
)
def test_a_gpu_compiles_only_when_asked_and_able(switch, has_triton, has_bfloat16, expected, monkeypatch):
    monkeypatch.setenv(GPU_SWITCH, switch)
    monkeypatch.setattr(fusion, "has_triton", lambda: has_triton)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: has_bfloat16)
    assert fastest_on(torch.device("cuda")) == expected


def test_a_ceiling_holds_inside_a_higher_one():
    with torch.no_grad():
        assert not torch.equal(built("bfloat16")(INPUTS), built("eager")(INPUTS))
        with at_most("eager"), at_most("bfloat16"):
            assert torch.equal(built("bfloat16")(INPUTS), built("eager")(INPUTS))


@pytest.mark.parametrize("name", SYNTHESIS)
def test_every_method_gives_the_same_images_compiled(name, monkeypatch):
    """Whatever takes a second derivative must have asked for passes that allow it."""
    evaluation = BRIEF_EVALUATION | {"runs": 1, "curvature": {"images": 2, "spectrum_images": 1}}
    spec = small_spec(name, "guard", "rdc", evaluation=evaluation if name == "auto" else None)
    plain = run(spec)
    monkeypatch.setattr(placement, "_WORTH_COMPILING_SECONDS", 0)
    monkeypatch.setattr(fusion, "_STRAY_BATCH", 2)
    # The same limits on differentiation, without the time that C++ takes.
    monkeypatch.setattr(
        fusion, "compiled", lambda method: torch.compile(method, backend="aot_eager", dynamic=False)
    )
    with torch._dynamo.config.patch(recompile_limit=256):
        compiled = run(spec)
    assert (plain.report.plan["arithmetic"], compiled.report.plan["arithmetic"]) == ("eager", "compiled")
    assert (compiled.images - plain.images).norm() < 0.02 * plain.images.norm()
