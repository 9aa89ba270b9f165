"""What a GPU needs of a step, checked on meta tensors, which have shapes but no values."""

import numpy as np
import pytest
from torch.utils._python_dispatch import TorchDispatchMode

from tests.engine import COMBINATIONS, FLAGS, SYNTHESIS, assemble, small_spec


class OneStep:
    def run(self, stage, tasks, **_):
        for task in tasks:
            task.step(0)


class Convolutions(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.shapes = []

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        if "convolution" in operation.name():
            self.shapes.append([each.shape for each in arguments[:2]])
        return operation(*arguments, **options or {})


def on_meta(method, *flags, seed=0):
    settings = {"steps": 72} | ({"steps_per_network": 4} if method == "acc-dd" else {})
    changes = {"rdc": FLAGS["rdc"] | {"batch": 2}, "settings": settings} if "rdc" in flags else {}
    if method == "auto":  # choosing the surest images takes values, before the first step
        changes["settings"] = {"surest": 1}
    assembly = assemble(small_spec(method, *flags, seed=seed, **changes), device="meta", driver=OneStep())
    condenser = assembly.method()
    if learner := assembly.learner:
        learner.sortings, learner.leftovers = 1, np.arange(5)
    return condenser


@pytest.mark.parametrize(
    ("method", "flags"), [each for each in COMBINATIONS if each[0] in SYNTHESIS], ids=str
)
def test_no_step_reads_from_the_device_or_mixes_devices(method, flags):
    condenser = on_meta(method, *flags)
    assert [condenser.step(index).shape for index in range(3)] == [()] * 3
    assert condenser.result().pixels.is_meta


@pytest.mark.parametrize("method", SYNTHESIS)
def test_no_random_draw_changes_the_shape_of_a_pass(method):
    """So whatever is compiled or captured at the first steps serves all the others."""

    def shapes(seed):
        condenser = on_meta(method, "guard", "rdc", seed=seed)
        with Convolutions() as seen:
            for index in range(2):
                condenser.step(index)
        return seen.shapes

    assert shapes(0) == shapes(1) != []
