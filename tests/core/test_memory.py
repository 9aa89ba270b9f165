"""The tensors that a step holds at once, counted as they are made and freed."""

import weakref

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from decoct_core import device
from decoct_core.methods import unroll
from tests.engine import assemble, blobs, run, small_spec


class Peak(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.live, self.bytes = weakref.WeakKeyDictionary(), 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        for storage in (each.untyped_storage() for each in tree_leaves(result) if torch.is_tensor(each)):
            self.live[storage] = storage.nbytes()
        self.bytes = max(self.bytes, sum(self.live.values()))
        return result


def peak_bytes(spec, dataset):
    method = assemble(spec, dataset).method()
    with Peak() as peak:
        method.step(0)
    return peak.bytes


@pytest.mark.parametrize(
    ("method", "length"), [("mtt", "student_steps"), ("datm", "student_steps"), ("dd", "passes")]
)
def test_memory_does_not_grow_with_the_unrolled_steps(method, length, monkeypatch):
    monkeypatch.setattr(
        unroll, "_KEPT_BYTES", 20_000
    )  # as with a large network: room for four sets of weights
    dataset, settings = blobs(shape=(3, 16, 16)), {} if method == "dd" else {"whitening": None}
    few, many = (peak_bytes(small_spec(method, settings=settings | {length: n}), dataset) for n in (2, 12))
    assert many < 1.1 * few


def test_mtt_with_100_classes_at_ipc_50_holds_one_pass_at_a_time(monkeypatch):
    monkeypatch.setattr(device, "images_per_pass", lambda *_: 100)
    settings, wide = {"whitening": None, "student_steps": 2}, {"name": "convnet", "width": 32}
    spec = small_spec("mtt", ipc=50, network=wide, settings=settings)
    one_batch = 1000 * 32 * 8 * 8 * 4 * 10  # a low count of what 1,000 images' graphs would take
    assert peak_bytes(spec, blobs((2,) * 100)) < one_batch / 2


def test_experts_that_would_crowd_the_device_are_read_from_a_file(monkeypatch):
    roomy = run(small_spec("mtt"))
    monkeypatch.setattr(device, "_memory", lambda _: 1)
    assert torch.equal(run(small_spec("mtt")).images, roomy.images)
