"""A GPU repeats what it recorded. So, checked on a CPU, each later call must ask for the very same work."""

from collections import defaultdict

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from decoct_core.device import upload
from decoct_core.randomness import Stream
from decoct_core.replay import Replay
from tests.engine import BRIEF_EVALUATION, DIVIDEMIX, NARROW, NOISE, SYNTHESIS, run, small_spec

SPECS = {
    **{method: small_spec(method, "guard", "rdc", noise=NOISE) for method in SYNTHESIS},
    "dividemix": small_spec("dm", relabel=DIVIDEMIX, noise=NOISE),
    "audit": {"task": "audit", "network": NARROW, "audit": {"epochs": 6}},
    "students": small_spec("random", evaluation=BRIEF_EVALUATION | {"adversarial_training": True}),
}


class Operations(TorchDispatchMode):
    """Each with its plain arguments, and with the memory that it reads from outside the call."""

    def __init__(self, arguments):
        super().__init__()
        self.own, self.steps = {self.memory(each) for each in arguments}, []
        self.kept = []  # so that no address is used twice

    @staticmethod
    def memory(tensor):
        return tensor.untyped_storage().data_ptr() if not tensor._is_zerotensor() else 0

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        given = tree_leaves((arguments, options))
        tensors = [each for each in given if torch.is_tensor(each)]
        outside = [self.memory(each) for each in tensors if self.memory(each) not in self.own]
        self.steps.append((operation, [each for each in given if not torch.is_tensor(each)], outside))
        result = operation(*arguments, **options or {})
        made = [each for each in tree_leaves(result) if torch.is_tensor(each)]
        self.own |= {self.memory(each) for each in made} - set(outside)
        self.kept += tensors + made
        return result


@pytest.fixture
def repeats(monkeypatch):
    """Whether each call that a GPU could replay did what the first of its kind did."""
    calls, verdicts = defaultdict(list), []

    def watched(replay, work, *tensors):
        with Operations(tensors) as operations:
            results = work(*tensors)
        alike = calls[replay, work.__code__, *(each.shape for each in tensors)]
        verdicts.extend(first.steps == operations.steps for first in alike[:1])
        alike.append(operations)
        return results

    monkeypatch.setattr(Replay, "__call__", watched)
    return verdicts


@pytest.mark.parametrize("spec", SPECS.values(), ids=SPECS)
def test_whatever_is_replayed_repeats_itself(spec, repeats):
    run(spec)
    assert set(repeats) == {True}


def test_a_draw_or_a_changing_number_would_be_noticed(repeats):
    replay, ones = Replay(), torch.ones(2)
    for index in range(2):
        replay(lambda x, n=index: [x * n], ones)
        replay(lambda x: [x + upload(Stream(0).generator().random(2), x.device)], ones)
        replay(lambda x: [x + ones], ones * index)
    assert repeats == [False, False, True]
