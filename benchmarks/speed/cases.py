"""What is timed. A step costs the same whatever the images show, so a case makes a few random ones."""

from typing import Any, Literal, NamedTuple

import numpy as np

from decoct.datasets import BUILT_IN
from decoct.layers import Shape
from decoct.plan import Plan
from decoct.planner import make_plan
from decoct.spec import parse
from decoct_core.data.dataset import Split

_TRAINING = {"steps_per_network": 1000}
_EXPERTS = {"experts": 1, "epoch_steps": 1, "expert_batch": 20, "start_bound": 1, "kept_epochs": 4}
# These shorten what is trained before the first step, or skip a phase that is cheaper than the rest.
_BRIEF: dict[str, dict[str, Any]] = {
    "auto": {"teachers": 1, "teacher_epochs": 1, "mean_images": 120},
    "dm": {},
    "idm": {},
    "dc": _TRAINING,
    "dsa": _TRAINING,
    "dcc": _TRAINING | {"warmup_networks": 0},
    "acc-dd": {"pretrained_networks": 1, "pretraining_epochs": 1},
    "dd": {},
    "mtt": _EXPERTS,
    "datm": _EXPERTS | {"expert_epochs": 4, "skip_above": None},
    "frepo": {},
    "sre2l": {"teacher_epochs": 1},
}
_GUARDED_STEPS = ("idm", "dc", "dsa", "dcc", "acc-dd", "dd", "frepo")  # elsewhere GUARD changes training


class Case(NamedTuple):
    """`what` is a method, `training`, an attack or `curvature`."""

    what: str
    flag: Literal["guard", "rdc", None] = None
    effort: Literal["full", "quick"] = "quick"
    ipc: int = 10
    classes: int = 10
    shape: Shape = (3, 32, 32)
    per_class: int = 25  # at which an epoch of RDC is one step, with that step's share of the sorting

    def __str__(self) -> str:
        odd = {
            "ipc": f"ipc {self.ipc}",
            "classes": f"{self.classes} classes",
            "shape": "×".join(map(str, self.shape)),
            "per_class": f"{self.images:,} images",
        }
        notes = [note for name, note in odd.items() if getattr(self, name) != self._field_defaults[name]]
        return ", ".join([" + ".join(filter(None, (self.what, self.flag))), *notes])

    @property
    def images(self) -> int:
        """DD and FRePo draw a batch of 1,024 without repeats."""
        return max(self.classes * self.per_class, 1024 if self.what in ("dd", "frepo") else 0)

    def data(self) -> Split:
        labels = np.arange(self.images) % self.classes
        return Split(np.random.default_rng(0).integers(0, 256, (len(labels), *self.shape), np.uint8), labels)

    def plan(self) -> Plan:
        name = self.what if self.what in _BRIEF else "dm"
        spec: dict[str, Any] = {"method": {"name": name} | _BRIEF[name], "guard": self.flag == "guard"}
        if self.flag == "rdc":
            alongside = {"idm": 200, "acc-dd": 200}
            spec["rdc"] = {"epochs": alongside.get(name, 1), "warmup_epochs": 1}
            spec["method"] |= {"steps_per_network": 1} if name == "acc-dd" else {}
        spec |= {"dataset": "made", "ipc": self.ipc, "effort": self.effort, "precision": "float32"}
        like = BUILT_IN["cifar10" if self.shape[0] == 3 else "mnist"]
        made = {"name": "made", "shape": self.shape, "classes": self.classes}
        dataset = like.model_copy(update=made | {"train": self.images})
        plan = make_plan(parse(spec), lambda name: dataset)
        assert isinstance(plan, Plan)
        return plan


ATTACKS: dict[str, dict[str, Any]] = {
    "pgd-100": {"name": "linf", "steps": 100, "images": 100},
    "l2": {"name": "l2", "images": 100},
    "fgsm": {"name": "fgsm", "images": 100},
    "mim": {"name": "mim", "images": 100},
    "cw": {"name": "cw", "steps": 10, "images": 100},
    "square": {"name": "square", "queries": 100, "images": 100},
    "autoattack": {"name": "autoattack", "steps": 5, "queries": 50, "images": 40},
}
_ODD: list[dict[str, Any]] = [
    {"ipc": 1},
    {"ipc": 50},
    {"classes": 100},
    {"per_class": 2500},
    {"shape": (1, 28, 28)},
    {"shape": (3, 64, 64)},
    {"shape": (3, 28, 40)},
]

TABLES = {
    # DATM is MTT with 80 steps, whose graph the plain side cannot hold.
    "published": [
        *(Case(name, effort="full") for name in (*_BRIEF, "training") if name not in ("auto", "datm")),
        Case("idm", "rdc", "full"),
        Case("dc", "guard", "full"),
    ],
    "quick": [
        *(Case(name) for name in (*_BRIEF, "training")),
        *(Case(name, "guard") for name in (*_GUARDED_STEPS, "training")),
        *(Case(name, "rdc") for name in _BRIEF),
    ],
    "shapes": [Case(name, **odd) for odd in _ODD for name in ("auto", "dm")],
    "attacks": [Case(name) for name in (*ATTACKS, "curvature")],
}
