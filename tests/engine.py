"""Small jobs for the engine, on data made in memory."""

import tempfile
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file

from decoct import load
from decoct.artifact import set_file
from decoct.datasets import BUILT_IN, DatasetInfo
from decoct.estimate import Seconds
from decoct.planner import make_plan
from decoct.setfile import describe
from decoct.settings.methods import flags
from decoct.spec import parse
from decoct_core import pipeline
from decoct_core.assemble import Assembly
from decoct_core.data.dataset import Dataset, Split
from decoct_core.data.readers import read_digits
from decoct_core.host import Host, Stopped
from decoct_core.loop import Driver
from decoct_core.teacher import load_teacher

_EXPERTS = {
    "steps": 3,
    "student_steps": 3,
    "experts": 2,
    "kept_epochs": 3,
    "start_bound": 2,
    "matched_epochs": 2,
    "epoch_steps": 2,
    "expert_batch": 8,
}
SMALL = {
    "random": {},
    "herding": {"teacher_epochs": 2},
    "k-center": {"teacher_epochs": 2},
    "k-means": {"teacher_epochs": 2},
    "dd": {"steps": 3, "real_images": 10, "passes": 2},
    "dcc": {
        "steps": 5,
        "real_batch": 6,
        "steps_per_network": 3,
        "network_epochs": 2,
        "warmup_networks": 1,
        "warmup_steps": 2,
        "siamese": True,
    },
    "acc-dd": {
        "steps": 10,
        "tiles": 2,
        "real_batch": 6,
        "synthetic_batch": 5,
        "pretrained_networks": 2,
        "pretraining_epochs": 1,
        "steps_per_network": 2,
        "network_steps": 2,
        "network_batch": 8,
    },
    "mtt": _EXPERTS,
    "datm": _EXPERTS | {"first_bound": 1, "growth_steps": 2, "expert_epochs": 4, "skip_above": None},
    "frepo": {"steps": 5, "image_rate": 0.01, "real_images": 10, "pool_size": 2, "network_steps": 3},
    "sre2l": {"steps": 3, "teacher_epochs": 2, "teacher_batch": 16},
    "dc": {"steps": 4, "real_batch": 6, "steps_per_network": 3, "network_epochs": 2},
    "dsa": {"steps": 4, "real_batch": 6, "steps_per_network": 3, "network_epochs": 2},
    "dm": {"steps": 4, "real_batch": 6},
    "idm": {
        "steps": 6,
        "real_batch": 6,
        "tiles": 2,
        "network_steps": 2,
        "network_batch": 8,
        "pool_start": 2,
        "pool_size": 3,
        "pool_interval": 2,
    },
    "auto": {
        "steps": 4,
        "tiles": 2,
        "teachers": 2,
        "teacher_epochs": 2,
        "snapshots": 2,
        "steps_per_snapshot": 1,
        "mean_images": 5,
    },
}
SYNTHESIS = [name for name in SMALL if "guard" in flags(name)]
SELECTION = [name for name in SMALL if name not in SYNTHESIS]
COMBINATIONS = [
    *((method, chosen) for method in SYNTHESIS for chosen in [(), ("guard",), ("rdc",), ("guard", "rdc")]),
    *((method, chosen) for method in SELECTION for chosen in [(), ("rdc",)]),
]
NOISE = {"kind": "symmetric", "rate": 0.3}
FLAGS = {
    "guard": {"pool_networks": 2, "pool_epochs": 1},
    "rdc": {"epochs": 3, "warmup_epochs": 1, "batch": 16, "views": 2, "unlabelled_weight": 1},
}
NARROW = {"name": "convnet", "width": 6}
DIVIDEMIX = {"name": "dividemix", "network": NARROW, "epochs": 3, "batch": 8, "unlabelled_weight": 1}
BRIEF_EVALUATION = {"runs": 2, "epochs": 2, "networks": [NARROW], "baseline": False, "eps_curve": False}


def blobs(sizes=(16, 16, 16), shape=(3, 8, 8)):
    """Each class is one pattern under noise."""
    draw = np.random.default_rng(0)
    patterns = draw.uniform(40, 215, (len(sizes), *shape))

    def split(counts):
        labels = draw.permutation(np.repeat(np.arange(len(counts)), counts))
        images = patterns[labels] + draw.normal(0, 30, (len(labels), *shape))
        return Split(images.clip(0, 255).astype(np.uint8), labels)

    return Dataset([f"class {each}" for each in range(len(sizes))], split(sizes), split([8] * len(sizes)))


def digits():
    return read_digits(BUILT_IN["digits"])


def small_spec(method, *flags, **overrides):
    settings = {"name": method} | SMALL[method] | overrides.pop("settings", {})
    spec = {"method": settings, "network": NARROW, "ipc": 2, "evaluation": None}
    return spec | {flag: FLAGS[flag] for flag in flags} | overrides


def plan_for(spec, dataset):
    shape = dataset.train.images.shape[1:]
    info = DatasetInfo(
        name="made",
        shape=shape,
        classes=len(dataset.classes),
        flip=True,
        presets="cifar10",
        train=len(dataset.train),
        test=len(dataset.test),
        mean=(0.5, 0.4, 0.3)[: shape[0]],
        std=(0.2, 0.25, 0.3)[: shape[0]],
    )
    return make_plan(
        parse(spec | {"dataset": "made"}),
        lambda name: info,
        lambda name: describe(set_file(Path(name)), name, "the set"),
    )


class MemoryShelf(dict):
    put = dict.__setitem__


def memory_host(**parts):
    return Host(**{"cache": MemoryShelf(), "checkpoints": MemoryShelf()} | parts)


@dataclass
class OneDataset:
    dataset: Dataset

    def load(self, info):
        return self.dataset


class Outcome:
    def __init__(self, report, folder):
        self.report = report
        if report.set_bytes:
            self.condensed = load(folder)
            self.stored = {name: each.clone() for name, each in load_file(set_file(folder)).items()}
            self.images = self.stored["images"]
            self.teacher = load_teacher(folder) if (folder / "teacher.safetensors").exists() else None

    def figures(self):
        """All of the report that repeats from run to run."""
        return self.report.model_dump(
            exclude={"seconds": True, "evaluations": {"__all__": {"training_seconds"}}}
        )


def run(spec, dataset=None, host=None, out=None):
    dataset = dataset or blobs()
    plan = plan_for(spec, dataset)
    source = set_file(Path(plan.source.name)) if getattr(plan, "source", None) else None
    with tempfile.TemporaryDirectory() as scratch:
        out = out or Path(scratch)
        return Outcome(pipeline.run(plan, OneDataset(dataset), host or memory_host(), out, source), out)


def run_with_stops(spec):
    """The outcome of a job that is stopped at its second chance in each attempt, and how often that was."""
    shelves = {"cache": MemoryShelf(), "checkpoints": MemoryShelf()}
    for stops in range(100):
        asked = count()
        with suppress(Stopped):
            return run(spec, host=memory_host(**shelves, should_stop=lambda n=asked: next(n) >= 1)), stops
    raise AssertionError("the job makes no headway")


def assemble(spec, dataset=None, device="cpu", driver=None):
    dataset = dataset or blobs()
    driver = driver or Driver(memory_host(), "job", Seconds())
    assembly = Assembly(plan_for(spec, dataset), dataset.train, driver, torch.device(device))
    assembly.relabel()
    return assembly
