import pytest
import torch

from decoct.budget import fitted
from decoct.errors import DecoctError, SpecError
from decoct.estimate import estimate
from decoct.plan import read_plan
from decoct.planner import make_plan
from decoct.spec import parse
from decoct_core import placement
from decoct_core.host import Stopped
from tests.engine import NARROW, SYNTHESIS, memory_host, run

CPU = torch.device("cpu")
SPEC = {"network": NARROW, "ipc": 2, "effort": "quick", "evaluation": None, "time_budget_seconds": 2}


def planned(**spec):
    return make_plan(parse({"dataset": "cifar10", "effort": "quick", "time_budget_seconds": 3000} | spec))


@pytest.mark.parametrize("name", SYNTHESIS)
@pytest.mark.parametrize("pace", [0.02, 1, 2])
def test_the_schedule_fills_the_budget_at_any_pace(name, pace):
    plan = fitted(asked := planned(method=name, rdc=True), pace)
    assert 0.9 * 3000 < pace * estimate(plan).making <= 3000
    assert read_plan(plan.model_dump(mode="json")).anywhere() == asked.anywhere()


def test_a_length_given_by_hand_stays_and_one_must_be_left():
    plan = fitted(planned(method={"name": "auto", "teacher_epochs": 2, "teachers": 1}), 1)
    assert (plan.method.teacher_epochs, plan.method.steps > 5000) == (2, True)
    for method in ("random", {"name": "dm", "steps": 5}):
        with pytest.raises(SpecError, match=r"time_budget_seconds: \w+ has no length left"):
            planned(method=method)


def test_a_budget_too_small_for_anything_gets_the_shortest_schedule():
    plan = fitted(planned(time_budget_seconds=1, rdc=True), 1)
    assert (plan.method.steps, plan.method.teacher_epochs, plan.rdc.epochs) == (1, 1, 1)


def test_a_budget_that_nothing_fits_fails_at_once(monkeypatch):
    monkeypatch.setattr(placement, "_pace", lambda plan, device: 1)
    with pytest.raises(DecoctError, match=r"shortest schedule takes about [\d,]+ s here"):
        placement.placed(
            planned(method="mtt", effort="full", time_budget_seconds=30), CPU, memory_host().checkpoints
        )


@pytest.mark.parametrize("name", ["idm", "acc-dd", "auto"])
def test_a_budget_neither_ends_rdc_at_its_warm_up_nor_lets_it_learn_the_noise(name):
    asked = planned(method=name, rdc=True).rdc
    short, long = (fitted(planned(method=name, rdc=True), pace).rdc for pace in (1000, 0.001))
    assert (short.warmup_epochs < short.epochs) == (asked.warmup_epochs < asked.epochs)
    assert long == asked


@pytest.mark.parametrize("pace", [1.3, 7, 1000])
def test_acc_dd_with_rdc_runs_whole_cycles(pace):
    plan = fitted(planned(method="acc-dd", rdc=True), pace)
    assert plan.method.steps % (plan.rdc.epochs * plan.method.steps_per_network) == 0


def test_a_budget_reaches_experts_pools_and_dccs_warm_up():
    assert fitted(planned(method="mtt", effort="full"), 0.1).method.experts < 10
    assert fitted(planned(method="dm", guard=True, effort="full"), 1).guard.pool_networks < 10
    dcc = fitted(planned(method={"name": "dcc", "warmup_steps": 5}), 30).method
    assert dcc.warmup_networks * dcc.steps_per_network / dcc.steps == pytest.approx(0.25, abs=0.05)


def test_one_full_width_student_is_worth_compiling_but_a_moments_work_is_not(monkeypatch):
    monkeypatch.setattr(placement, "fastest_on", lambda device: "compiled")
    spec = {"method": "random", "time_budget_seconds": None, "evaluation": {"runs": 1, "baseline": False}}
    assert placement.arithmetic(planned(**spec), CPU) == "compiled"
    assert placement.arithmetic(planned(**spec, dataset="digits"), CPU) == "eager"


def test_fitting_does_not_change_the_arithmetic():
    asked = planned(time_budget_seconds=100, evaluation=None)
    assert placement.arithmetic(fitted(asked, 10), CPU) == placement.arithmetic(asked, CPU)


@pytest.mark.parametrize("name", ["idm", "acc-dd"])
@pytest.mark.parametrize(("rdc", "field"), [({"sorting": "unmixing"}, "sorting"), ({"epochs": 1}, "epochs")])
def test_a_golden_set_that_would_come_too_late_is_refused(name, rdc, field):
    with pytest.raises(SpecError, match=f"rdc.{field}: .* never use the golden set"):
        planned(method=name, rdc=rdc)


def test_the_recorded_schedule_repeats_the_run_and_outlasts_a_stop(monkeypatch):
    monkeypatch.setattr(placement, "_pace", lambda plan, device: 20)
    told, checkpoints = [], memory_host().checkpoints
    with pytest.raises(Stopped):
        run(SPEC, host=memory_host(checkpoints=checkpoints, planned=told.append, should_stop=lambda: True))
    monkeypatch.setattr(placement, "_pace", lambda plan, device: 1)
    resumed = run(SPEC, host=memory_host(checkpoints=checkpoints))
    assert resumed.report.plan == told[0].model_dump(mode="json")
    again = run(SPEC | {"time_budget_seconds": None, "method": resumed.report.plan["method"]})
    assert torch.equal(again.images, resumed.images)


def test_the_pace_is_measured_where_the_job_runs():
    plan = placement.placed(
        planned(dataset="digits", time_budget_seconds=5, evaluation=None),
        CPU,
        memory_host().checkpoints,
    )
    assert plan.budget.pace * estimate(plan).making == pytest.approx(5, rel=0.1)
