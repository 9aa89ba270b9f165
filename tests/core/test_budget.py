import pytest
import torch

from decoct.budget import fitted
from decoct.errors import SpecError
from decoct.estimate import estimate
from decoct.plan import read_plan
from decoct.planner import make_plan
from decoct.spec import parse
from decoct_core import placement
from decoct_core.host import Stopped
from tests.engine import NARROW, SYNTHESIS, memory_host, run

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
        torch.device("cpu"),
        memory_host().checkpoints,
    )
    assert plan.budget.pace * estimate(plan).making == pytest.approx(5, rel=0.1)
