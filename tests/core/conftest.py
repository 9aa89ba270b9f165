import pytest
import torch

from decoct_core import device


@pytest.fixture
def float64():
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


@pytest.fixture(params=[3, 13, 10_000], ids=["part of a class", "some classes", "all classes"])
def images_per_pass(request, monkeypatch):
    """Each way in which a step can be split, from a CPU's to a GPU's."""
    monkeypatch.setattr(device, "images_per_pass", lambda *_: request.param)
