"""RDC's network: Robust Dataset Condensation using Supervised Contrastive Learning (ICCV 2025).

It warms up on the given labels. From then on it sorts them after every epoch, and minimises
loss(golden) + L_x + λ_u·L_u + λ_r·L_reg on a golden batch and a batch of leftovers.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from decoct.settings.flags import Rdc
from decoct_core.augment import Augmenter
from decoct_core.data.real import UNLABELLED, RealData
from decoct_core.device import chunks, in_chunks, upload
from decoct_core.networks.network import Network
from decoct_core.networks.sources import Drawn
from decoct_core.randomness import Indices, Stream, sample
from decoct_core.robust.golden import class_prior, sort_labels
from decoct_core.state import Stateful
from decoct_core.training import Loss, Trainer

_MIX_BETA = 0.75
_RAMP_EPOCHS = 16


class Learner(Trainer):
    """Relabels `real` as it goes. Every epoch has the steps of one pass over all the images."""

    saved = (*Trainer.saved, "total_loss", "sortings", "clean", "golden")

    def __init__(self, network: Network, settings: Rdc, real: RealData, stream: Stream, loss: Loss) -> None:
        super().__init__(network, settings.recipe(real.flip), real, stream, loss)
        self.settings, self.real = settings, real
        self.epoch_steps = self.steps // settings.epochs
        self.prior = upload(class_prior(real.given, network.head.out_features), real.device)
        self.shift = Augmenter("shift", real.flip)
        self.total_loss = torch.zeros(len(real.given))
        # A row for each sorting so far. The report compares them with the true labels afterwards.
        self.sortings = 0
        shape = (settings.epochs - settings.warmup_epochs + 1, len(real.given))
        self.clean, self.golden = torch.zeros(shape, dtype=torch.bool), torch.zeros(shape, dtype=torch.int16)
        self.leftovers: Indices = np.empty(0, np.int64)

    def step(self, index: int) -> Tensor:
        loss = super().step(index)
        epoch, position = divmod(index + 1, self.epoch_steps)
        if position == 0 and epoch >= self.settings.warmup_epochs and not self._sort():
            return loss * torch.nan
        return loss

    def batch(self, index: int) -> Indices:
        if not self.sortings:
            return super().batch(index)
        return sample((self.stream / index / "batch").generator(), len(self.real), self.recipe.batch)

    def losses(self, inputs: Tensor, labels: Tensor, index: int) -> Iterator[Tensor]:
        yield from super().losses(inputs, labels, index)
        if self.sortings:
            yield self.semi_supervised_loss(inputs, labels, index)

    def semi_supervised_loss(self, golden: Tensor, labels: Tensor, index: int) -> Tensor:
        settings, stream = self.settings, self.stream / index
        if not len(self.leftovers):
            return settings.prior_weight * self._prior_loss(self._logits(golden))

        draw = (stream / "leftovers").generator()
        leftovers = self.real.inputs(self.leftovers[sample(draw, len(self.leftovers), len(golden))])
        with torch.no_grad():
            guess = _sharpened(self._logits(leftovers))
        share = draw.beta(_MIX_BETA, _MIX_BETA)
        share = max(share, 1 - share)
        logits = self._logits(torch.lerp(leftovers, golden, share))
        loss = share * F.cross_entropy(logits, labels) + (1 - share) * F.cross_entropy(logits, guess)
        loss = loss + settings.prior_weight * self._prior_loss(logits)
        if settings.unlabelled_weight:
            ramp = min(1, (index / self.epoch_steps - settings.warmup_epochs) / _RAMP_EPOCHS)
            again = _sharpened(self._logits(self.shift(leftovers, stream / "shift")))
            loss = loss + settings.unlabelled_weight * ramp * F.mse_loss(again, guess)
        return loss

    def _logits(self, inputs: Tensor) -> Tensor:
        return in_chunks(self.network, inputs, self.network.images_per_pass)

    def _prior_loss(self, logits: Tensor) -> Tensor:
        log_mean = logits.log_softmax(1).logsumexp(0) - float(np.log(len(logits)))
        return F.kl_div(log_mean, self.prior, reduction="sum")

    @torch.no_grad()
    def _sort(self) -> bool:
        """False if the network has diverged."""
        given, rows = self.real.given, np.arange(len(self.real.given))
        parts = chunks(len(rows), self.network.images_per_pass)
        logits = torch.cat([self.network(self.real.inputs(rows[part])) for part in parts]).cpu()
        if not logits.isfinite().all():
            return False
        self.total_loss += F.cross_entropy(logits, torch.from_numpy(given), reduction="none")
        sorting = sort_labels(
            self.total_loss.numpy(), logits.softmax(1).numpy(), given, self.settings.confidence
        )
        self.clean[self.sortings], self.golden[self.sortings] = map(torch.from_numpy, sorting)
        self.sortings += 1
        self._adopt_last_sorting()
        return True

    def _adopt_last_sorting(self) -> None:
        self.real.relabel(self.golden[self.sortings - 1].long().numpy())
        self.leftovers = np.flatnonzero(self.real.labels == UNLABELLED)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        if self.sortings:
            self._adopt_last_sorting()


def _sharpened(logits: Tensor) -> Tensor:
    """p² / Σp²."""
    return (2 * logits).softmax(1)


class Learning(Stateful):
    """The learner as a method's one network. Its steps are spread evenly over the method's."""

    saved = ("learner",)

    def __init__(self, learner: Learner, method_steps: int) -> None:
        self.learner, self.method_steps = learner, method_steps

    def draw(self, stream: Stream) -> Drawn:
        return Drawn(self.learner.network, self.learner.accuracy)

    def advance(self, step: int) -> None:
        first, last = (self.learner.steps * each // self.method_steps for each in (step, step + 1))
        for index in range(first, last):
            self.learner.step(index)
