import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from decoct.datasets import BUILT_IN
from decoct.errors import SpecError
from decoct.estimate import estimate
from decoct.plan import Plan
from decoct.planner import make_plan
from decoct.settings.attacks import SUITES
from decoct.settings.methods import METHODS
from decoct.spec import JobSpec, parse


def plan(dataset="cifar10", **spec):
    return make_plan(parse({"dataset": dataset, **spec}))


@pytest.mark.parametrize(
    ("spec", "field", "mend"),
    [
        ({"ipcs": 3}, "ipcs", "did you mean 'ipc'?"),
        ({"ipc": 0}, "ipc", "greater than or equal to 1"),
        ({"dataset": "CIFAR-10"}, "dataset", "did you mean 'cifar10'?"),
        ({"method": "IDM"}, "method", "did you mean 'idm'?"),
        ({"method": {"steps": 3}}, "method", "needs a name"),
        ({"method": {"name": "dm", "step": 3}}, "method.step", "did you mean 'steps'?"),
        ({"method": {"name": "dm", "image_rate": float("nan")}}, "method.image_rate", "finite"),
        ({"method": "random", "guard": True}, "guard", "synthesises nothing"),
        ({"noise": {"rate": 0.4}}, "noise", "needs a kind; choose from symmetric"),
        ({"noise": {"kind": "Human"}}, "noise", "did you mean 'human'?"),
        ({"rdc": True, "relabel": "dividemix"}, "relabel", "use one of the two"),
        (
            {"relabel": {"name": "dividemix", "epochs": 3, "warmup_epochs": 4}},
            "relabel.warmup_epochs",
            "at most",
        ),
        ({"network": {"name": "lenet", "depth": 2}}, "network", "lenet has no depth to set"),
        ({"method": "sre2l", "network": {"depth": 2}}, "network", "resnet18 has no depth to set"),
        ({"method": "sre2l", "network": {"norm": "instance"}}, "network", "with the norm batch"),
        ({"method": {"name": "mtt", "kept_epochs": 5}}, "method.kept_epochs", "need at least 21"),
        ({"dataset": "imagenette", "method": {"name": "mtt", "whitening": 0.1}}, "method.whitening", "64×64"),
        (
            {"dataset": "mnist", "noise": {"kind": "dividemix-asymmetric", "rate": 0.4}},
            "noise.kind",
            "cifar10",
        ),
        ({"attacks": ["l2", {"name": "cw", "eps": 1}]}, "attacks.1.eps", "cw has no such setting"),
        ({"attacks": [{"name": "beard", "steps": 1}]}, "attacks.0.steps", "beard has no such setting"),
        ({"task": "evaluate"}, "source", "needs one"),
        ({"source": "whole"}, "source", "the task condense has no use for it"),
        ({"task": "evaluate", "source": "whole", "rdc": True}, "rdc", "has no use for it"),
        ({"guard": "yes"}, "guard", "true, false, or an object"),
        ({"rdc": {"epochs": 3, "warmup_epochs": 4}}, "rdc.warmup_epochs", "at most rdc.epochs"),
        ({"noise": {"kind": "symmetric", "rate": 40}}, "noise.rate", "less than or equal to 1"),
        ({"noise": {"kind": "human", "variant": "noisy"}}, "noise.variant", "choose from worse"),
        (
            {"dataset": "mnist", "noise": {"kind": "human", "variant": "worse"}},
            "noise.kind",
            "only for cifar10",
        ),
        ({"attacks": [{"name": "pgd", "eps": 8}]}, "attacks.0.eps", 'did you mean "8/255"?'),
        ({"attacks": ["l2", {"name": "pgd", "eps": "1/0"}]}, "attacks.1.eps", "a fraction such as"),
        ({"attacks": [{"name": "linf", "norm": "l2"}]}, "attacks.0.norm", "use the name pgd"),
        ({"attacks": [{"name": "linf", "step_size": 0}]}, "attacks.0.step_size", "above 0"),
        ({"attacks": [{"name": "linf", "step_size": 2}]}, "attacks.0.step_size", "in the same units"),
        ({"attacks": [{"name": "l2", "eps": 600, "steps": 1}]}, "attacks.0.step_size", "set it yourself"),
        ({"method": "idm", "rdc": {"batch": 2, "epochs": 500}}, "method.steps", "set it yourself"),
        ({"attacks": ["linf"], "evaluation": None}, "attacks", "keep the evaluation"),
        ({"train_images": 50_000, "evaluation": {"split": "validation"}}, "train_images", "only 45000"),
    ],
)
def test_a_refusal_names_the_field_and_the_mend(spec, field, mend):
    with pytest.raises(SpecError) as refusal:
        plan(**spec)
    (fault,) = refusal.value.faults
    assert fault.field == field
    assert mend in fault.message


def test_full_effort_is_the_published_settings():
    dm, dc, dsa, idm = (plan(method=name).method for name in ("dm", "dc", "dsa", "idm"))
    assert (dm.steps, dm.real_batch, dm.image_rate, dm.start) == (20_000, 256, 1, "real")
    assert (dc.steps, dc.steps_per_network, dc.network_epochs, dc.start) == (10_000, 10, 50, "noise")
    assert dsa.start == "real"
    assert (idm.steps, idm.tiles, idm.image_rate, idm.pool_size) == (20_000, 2, 0.2, 100)
    assert plan(method="dc", ipc=7).method.network_epochs == 71
    assert (plan(method="dc").recipe.length, plan(method="dc").recipe.augmentation) == (300, "none")
    assert (plan().network.width, plan(network="resnet18").network.width) == (128, 64)


@pytest.mark.parametrize("effort", ["quick", "full"])
@pytest.mark.parametrize("method", ["mtt", "datm"])
def test_experts_do_not_depend_on_ipc(method, effort):
    settings = [plan(method=method, effort=effort, ipc=ipc).method for ipc in (1, 3, 10, 50, 100)]
    assert len({(each.expert_recipe({}), each.kept_epochs, each.experts) for each in settings}) == 1


def test_a_native_student_is_the_network_that_the_recipe_is_tied_to():
    def student(**spec):
        (network,) = plan(**spec).evaluation.networks
        return network.name, network.departures()

    assert student(method="dm", network="resnet18") == ("convnet", {})
    assert student(method="mtt", network="resnet18") == ("resnet18", {})
    assert student(method="mtt", network="resnet18", evaluation={"protocol": "standard"}) == ("convnet", {})
    assert student(method="frepo") == ("convnet", {"growth": 2, "norm": "none"})
    assert student(method="sre2l", effort="quick") == ("resnet18", {"width": 16, "norm": "batch"})


def test_a_setting_given_by_hand_overrides_either_effort():
    quick = plan(effort="quick", method={"name": "dm", "steps": 20_000}, evaluation={"protocol": "native"})
    assert (quick.method.steps, quick.method.real_batch) == (20_000, 64)
    assert (quick.evaluation.protocol, quick.evaluation.runs) == ("native", 3)


def test_quick_narrows_the_condensing_network_but_not_the_students():
    quick = plan(effort="quick", evaluation={"networks": ["convnet", "resnet18"]})
    assert [each.width for each in (quick.network, *quick.evaluation.networks)] == [64, 128, 64]


@pytest.mark.parametrize(
    ("dataset", "radii", "step_sizes", "guard_step"),
    [
        ("cifar10", [2 / 255, 8 / 255, 0.2], [0.5 / 255, 2 / 255, 0.05], 0.6),
        ("mnist", [0.1, 0.3, 1.0], [0.03, 0.1, 0.3], 0.6),
        ("digits", [0.1, 0.3, 8 / 28], [0.03, 0.1, 0.3 * 8 / 28], 0.6 * 8 / 28),
    ],
)
def test_presets_follow_the_data_set(dataset, radii, step_sizes, guard_step):
    planned = plan(dataset, attacks=["linf", "linf-strong", "l2"], guard=True)
    assert [attack.eps for attack in planned.attacks] == pytest.approx(radii)
    assert [attack.step_size for attack in planned.attacks] == pytest.approx(step_sizes)
    assert planned.guard.step == pytest.approx(guard_step)


def test_a_suite_is_its_papers_attacks():
    attacks = plan(attacks=[{"name": "guard-final", "images": 50}]).attacks
    assert [(each.name, each.steps, each.images) for each in attacks] == [
        ("pgd100", 100, 50), ("square", 10, 50), ("autoattack", 100, 50), ("cw", 50, 50), ("mim", 20, 50)
    ]  # fmt: skip
    assert (attacks[0].eps, attacks[0].step_size) == pytest.approx((1 / 255, 0.25 / 255))
    assert [each.images for each in plan(attacks=["guard-early-strong"]).attacks] == [None, 1000, 1000]
    assert all(plan(dataset, attacks=list(SUITES)).attacks for dataset in BUILT_IN)


def test_a_radius_may_be_a_fraction_and_the_step_follows_it():
    (attack,) = plan(attacks=[{"name": "pgd", "eps": "4 / 255", "steps": 50}]).attacks
    assert (attack.eps, attack.step_size) == pytest.approx((4 / 255, 1 / 255))


@pytest.mark.parametrize(
    ("guard", "expected"),
    [
        (False, (1, 0.1, 0.02)),
        ({"weight": 0}, (1, 0.1, 0.02)),
        (True, (0.4, 0.3, 0.04)),
        ({"term": "loss-difference"}, (0.4, 0.3, 0.04)),
        ({"weight": 0.78}, (0.25, 0.3, 0.04)),
    ],
)
def test_guards_weight_is_autos_one_dial(guard, expected):
    method = plan(guard=guard, effort="quick").method
    assert (method.surest, method.label_weight, method.image_rate) == expected
    assert plan(guard=guard, method={"name": "auto", "surest": 0.9}).method.surest == 0.9


def test_an_empty_object_switches_a_flag_on():
    assert plan(guard={}, rdc=False).guard == plan(guard=True).guard
    assert plan(guard={}, rdc=False).rdc is None


@given(
    st.fixed_dictionaries(
        {"dataset": st.sampled_from(list(BUILT_IN)), "method": st.sampled_from(list(METHODS))},
        optional={
            "ipc": st.integers(1, 1000),
            "train_images": st.integers(2, 1000),
            "rdc": st.booleans() | st.fixed_dictionaries({"epochs": st.integers(1, 9)}),
            "effort": st.sampled_from(["quick", "full"]),
            "network": st.sampled_from(["convnet", "resnet18", "lenet", "vgg11"]),
        },
    )
)
def test_a_stored_spec_and_a_stored_plan_both_give_the_plan_again(given_spec):
    spec = parse(given_spec)
    planned = make_plan(spec)
    assert make_plan(parse(json.loads(json.dumps(spec.as_given())))) == planned
    assert Plan.model_validate_json(planned.model_dump_json()) == planned
    assert estimate(planned).total > 0


_KEYS = st.sampled_from([*JobSpec.model_fields, "name", "kind", "eps", "steps", "networks"]) | st.text(
    max_size=3
)
_WORDS = st.sampled_from(["digits", "dm", "pgd", "human", "convnet", "inf/1", "\ud800"])
_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | _WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_KEYS, inner, max_size=2),
    max_leaves=4,
)


@pytest.mark.parametrize("field", JobSpec.model_fields)
@given(value=_JSON)
def test_any_value_is_planned_or_refused_in_words(field, value):
    try:
        outcome = plan(**{"dataset": "digits", field: value}).dataset.name
    except SpecError as refusal:
        outcome = refusal.faults[0].message
    assert outcome


def test_the_estimate_grows_with_the_work():
    base = estimate(plan(method="dm"))
    assert estimate(plan(method={"name": "dm", "steps": 40_000})).condense == pytest.approx(2 * base.condense)
    assert estimate(plan(method="dm", rdc=True)).relabel > base.relabel == 0
    assert estimate(plan(method="dm", guard=True)).prepare > base.prepare == 0
