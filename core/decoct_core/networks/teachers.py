"""Blend matching's teachers, and the real images that they are surest of."""

from collections.abc import Sequence
from copy import copy

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from decoct_core.data.real import UNLABELLED, RealData
from decoct_core.device import chunks, upload
from decoct_core.networks.network import Network
from decoct_core.networks.sources import Frozen

_IMAGES_PER_STEP = 1024


class Teachers(Frozen):
    """As a task, they find their mean loss on each labelled image."""

    saved = ("losses",)

    def __init__(self, networks: Sequence[Network], real: RealData) -> None:
        super().__init__(networks)
        self.real, self.parts = real, list(chunks(len(real), _IMAGES_PER_STEP))
        self.steps, self.losses = len(self.parts), torch.zeros(len(real), device=real.device)

    def step(self, index: int) -> Tensor:
        rows = self.real.labelled[part := self.parts[index]]
        labels = upload(self.real.labels[rows], self.real.device)
        for network in self.networks:
            logits = self.real.outputs(network, rows, network.images_per_pass)
            self.losses[part] += F.cross_entropy(logits, labels, reduction="none") / len(self.networks)
        return self.losses[part].mean()

    def surest(self, share: float, least: int) -> RealData:
        """That share of each class, but `least` images where it has them."""
        share *= len(self.real.given) / len(self.real)  # sorting the labels has dropped hard images already
        ranked = self.real.labelled[self.losses.argsort(stable=True).cpu().numpy()]
        labels, real = np.full_like(self.real.labels, UNLABELLED), copy(self.real)
        for label in real.classes:
            rows = ranked[real.labels[ranked] == label]
            labels[rows[: max(least, round(share * len(rows)))]] = label
        real.relabel(labels)
        return real
