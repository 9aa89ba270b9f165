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
from decoct.settings.recipes import Recipe
from decoct_core.augment import Augmenter
from decoct_core.data.real import UNLABELLED, RealData
from decoct_core.device import in_chunks, upload
from decoct_core.losses import Loss
from decoct_core.networks.network import Network
from decoct_core.networks.sources import Drawn, Synthetic
from decoct_core.randomness import Indices, Stream, sample
from decoct_core.robust.golden import class_prior, is_uneven, sort_by_unmixing, sort_labels
from decoct_core.robust.semi_supervised import larger_share, prior_loss, ramp, sharpened
from decoct_core.state import Stateful
from decoct_core.training import Trainer

_MIX_BETA = 0.75


class Learner(Trainer):
    """Relabels `real` as it goes. An epoch is a fixed share of the recipe, whatever the golden set."""

    saved = (*Trainer.saved, "total_loss", "sortings", "clean", "golden")

    def __init__(
        self, network: Network, settings: Rdc, recipe: Recipe, real: RealData, stream: Stream, loss: Loss
    ) -> None:
        super().__init__(network, recipe, real, stream, loss)
        self.settings, self.real = settings, real
        self.epoch_steps = self.steps // settings.epochs
        self.prior = upload(class_prior(real.given, network.head.out_features), real.device)
        self.shift = Augmenter("shift", **real.allowed) if recipe.augmentation == "none" else self.augment
        self.total_loss = torch.zeros(len(real.given))
        # A row for each sorting so far. The report compares them with the true labels afterwards.
        self.sortings = 0
        shape = (settings.epochs - settings.warmup_epochs + 1, len(real.given))
        self.clean, self.golden = torch.zeros(shape, dtype=torch.bool), torch.zeros(shape, dtype=torch.int16)
        self.leftovers: Indices = np.empty(0, np.int64)

    def restart(self) -> None:
        super().restart()
        self.total_loss.zero_()
        self.sortings = 0
        self.real.relabel(self.real.given)

    def step(self, index: int) -> Tensor:
        loss = super().step(index)
        epoch, position = divmod(index % self.steps + 1, self.epoch_steps)
        if position == 0 and epoch >= self.settings.warmup_epochs and not self._sort():
            return loss * torch.nan
        return loss

    def views(self, index: int) -> tuple[Tensor, Tensor]:
        if not self.sortings:
            return super().views(index)
        return self.real.take(
            sample((self.stream / index / "batch").generator(), len(self.real), self.recipe.batch)
        )

    def extras(self, index: int) -> list[Tensor]:
        """Once it has sorted: the arguments of `semi_supervised_loss`."""
        if not self.sortings:
            return []
        settings, stream = self.settings, self.stream / index
        draw, count = (stream / "leftovers").generator(), self.recipe.batch if len(self.leftovers) else 0
        leftovers = self.real.inputs(self.leftovers[sample(draw, len(self.leftovers), count)])
        shifted = self.shift(leftovers, stream / "shift") if settings.unlabelled_weight else leftovers
        risen = ramp(index % self.steps / self.epoch_steps - settings.warmup_epochs, settings.ramp_epochs)
        return [
            leftovers,
            shifted,
            *upload(np.array([larger_share(draw, _MIX_BETA), risen]), self.real.device),
        ]

    def losses(self, inputs: Tensor, labels: Tensor, *extras: Tensor) -> Iterator[Tensor]:
        yield from super().losses(inputs, labels)
        if extras:
            yield self.semi_supervised_loss(inputs, labels, *extras)

    def semi_supervised_loss(
        self, golden: Tensor, labels: Tensor, leftovers: Tensor, shifted: Tensor, share: Tensor, risen: Tensor
    ) -> Tensor:
        settings = self.settings
        if not len(leftovers):
            return settings.prior_weight * prior_loss(self._logits(golden), self.prior)

        with torch.no_grad():
            guess = sharpened(self._logits(leftovers).softmax(1))
        logits = self._logits(torch.lerp(leftovers, golden, share))
        loss = share * F.cross_entropy(logits, labels) + (1 - share) * F.cross_entropy(logits, guess)
        loss = loss + settings.prior_weight * prior_loss(logits, self.prior)
        if settings.unlabelled_weight:
            again = sharpened(self._logits(shifted).softmax(1))
            loss = loss + settings.unlabelled_weight * risen * F.mse_loss(again, guess)
        return loss

    def _logits(self, inputs: Tensor) -> Tensor:
        return in_chunks(self.network, inputs, self.network.images_per_pass)

    @torch.no_grad()
    def _sort(self) -> bool:
        """False if the network has diverged."""
        given, rows = self.real.given, np.arange(len(self.real.given))
        logits = self.real.outputs(self.network, rows, self.network.images_per_pass).cpu()
        if not logits.isfinite().all():
            return False
        self.total_loss += F.cross_entropy(logits, torch.from_numpy(given), reduction="none")
        probabilities = logits.softmax(1).numpy()
        if self.settings.sorting == "unmixing" and not is_uneven(given):
            sorting = sort_by_unmixing(probabilities, given)
        else:
            sorting = sort_labels(self.total_loss.numpy(), probabilities, given, self.settings.confidence)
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


class Learning(Stateful):
    """The learner as a method's one network. Its steps are spread evenly over the method's."""

    saved = ("learner",)

    def __init__(self, learner: Learner, method_steps: int) -> None:
        self.learner, self.method_steps = learner, method_steps

    def draw(self, stream: Stream) -> Drawn:
        return Drawn(self.learner.network, self.learner.accuracy)

    def advance(self, step: int, synthetic: Synthetic) -> None:
        first, last = (self.learner.steps * each // self.method_steps for each in (step, step + 1))
        for index in range(first, last):
            self.learner.step(index)
