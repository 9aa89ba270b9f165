"""DivideMix: Learning with Noisy Labels as Semi-supervised Learning (Li, Socher and Hoi, 2020).

Two networks warm up on the given labels. Then each epoch, each splits them for the other, which
minimises L_x + λ_u·L_u + L_reg on a mix of labelled and unlabelled images. At the end, every image
takes the label that the two predict together.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from decoct.settings.relabel import DivideMix
from decoct_core.data.real import RealData
from decoct_core.device import in_chunks, upload
from decoct_core.losses import one_hot
from decoct_core.networks.blueprint import Blueprint
from decoct_core.networks.network import Network
from decoct_core.randomness import Stream, sample
from decoct_core.robust.golden import class_prior, is_uneven, spared_if_uneven
from decoct_core.robust.semi_supervised import larger_share, lower_posterior, prior_loss, ramp, sharpened
from decoct_core.state import Stateful
from decoct_core.training import Trainer

_MIX_BETA = 4
_RAMP_EPOCHS = 16
_VIEWS = 2
_MIXTURE = {"max_iter": 10, "tol": 1e-2, "reg_covar": 5e-4}


class Peer(Trainer):
    """One of the two networks. `trust` is w: how likely each label is to be right, as the other sees it."""

    saved = (*Trainer.saved, "trust")
    other: Network

    def __init__(self, network: Network, settings: DivideMix, real: RealData, stream: Stream) -> None:
        super().__init__(network, settings.recipe(real.allowed), real, stream)
        self.settings, self.real, self.epoch_steps = settings, real, self.steps // settings.epochs
        self.classes = network.head.out_features
        self.prior = upload(class_prior(real.given, self.classes), real.device)
        self.trust = torch.ones(len(real.given))

    def _warming_up(self, index: int) -> bool:
        return index < self.settings.warmup_epochs * self.epoch_steps

    def views(self, index: int) -> tuple[Tensor, Tensor]:
        """After the warm-up: two views of a labelled and of an unlabelled batch, mixed with each other."""
        if self._warming_up(index):
            return super().views(index)
        stream, real, trust = self.stream / index, self.real, self.trust.numpy()
        draw, sides = stream.generator(), [np.flatnonzero(trust > 0.5), np.flatnonzero(trust <= 0.5)]
        batches = [rows[sample(draw, len(rows), self.settings.batch)] for rows in sides if len(rows)]
        views = [
            self.augment(real.inputs(np.tile(rows, _VIEWS)), stream / side)
            for side, rows in enumerate(batches)
        ]

        with torch.no_grad(), self.network.batch_statistics():
            guesses = [_mean_over_views(self.network, each) for each in views]
            guesses[1:] = [(guesses[1] + _mean_over_views(self.other, each)) / 2 for each in views[1:]]
        given = one_hot(upload(real.given[batches[0]], real.device), self.classes)
        guesses[0] = torch.lerp(guesses[0], given, upload(trust[batches[0], None], real.device))

        inputs, targets = torch.cat(views), torch.cat([sharpened(each).repeat(_VIEWS, 1) for each in guesses])
        partners, share = upload(draw.permutation(len(inputs)), real.device), larger_share(draw, _MIX_BETA)
        return torch.lerp(inputs[partners], inputs, share), torch.lerp(targets[partners], targets, share)

    def extras(self, index: int) -> list[Tensor]:
        """After the warm-up: the weight of the unlabelled images' loss."""
        if self._warming_up(index):
            return []
        risen = ramp(index / self.epoch_steps - self.settings.warmup_epochs, _RAMP_EPOCHS)
        return [torch.full((), self.settings.unlabelled_weight * risen, device=self.real.device)]

    def losses(self, inputs: Tensor, labels: Tensor, *extras: Tensor) -> Iterator[Tensor]:
        settings, logits = self.settings, self.network.for_joint_loss(self.network, inputs)
        if not extras:
            entropy = F.cross_entropy(logits, logits.softmax(1))
            yield F.cross_entropy(logits, labels) - settings.entropy_weight * entropy
            return
        labelled = _VIEWS * settings.batch
        loss = F.cross_entropy(logits[:labelled], labels[:labelled]) + prior_loss(logits, self.prior)
        if len(logits) > labelled:
            (weight,) = extras
            loss = loss + weight * F.mse_loss(logits[labelled:].softmax(1), labels[labelled:])
        yield loss


def _mean_over_views(network: Network, views: Tensor) -> Tensor:
    logits = torch.stack([in_chunks(network, view, network.images_per_pass) for view in views.chunk(_VIEWS)])
    return logits.softmax(2).mean(0)


class Cleaning(Stateful):
    """The peers take turns, an epoch each. Its last step relabels `real`."""

    saved = ("peers", "labels")

    def __init__(self, blueprint: Blueprint, settings: DivideMix, real: RealData, stream: Stream) -> None:
        self.settings, self.real = settings, real
        self.peers = [
            Peer(blueprint.build(stream / each), settings, real, stream / each) for each in range(2)
        ]
        self.peers[0].other, self.peers[1].other = self.peers[1].network, self.peers[0].network
        self.steps, self.labels = 2 * self.peers[0].steps, torch.tensor(real.given)

    def step(self, index: int) -> Tensor:
        epoch_steps = self.peers[0].epoch_steps
        turn, position = divmod(index, epoch_steps)
        epoch, number = divmod(turn, 2)
        loss = self.peers[number].step(epoch * epoch_steps + position)
        if (index + 1) % (2 * epoch_steps) or epoch + 1 < self.settings.warmup_epochs:
            return loss
        rows = np.arange(len(self.real.given))
        logits = torch.stack(
            [self.real.outputs(each.network, rows, each.network.images_per_pass) for each in self.peers]
        )
        if not logits.isfinite().all():
            return loss * torch.nan
        for peer, others in zip(self.peers, logits.cpu().flip(0), strict=True):
            peer.trust.copy_(self._trust(others))
        if index + 1 == self.steps:
            self._relabel(logits.cpu().softmax(2).mean(0))
        return loss

    def _trust(self, logits: Tensor) -> Tensor:
        given = self.real.given
        losses = F.cross_entropy(logits, torch.from_numpy(given), reduction="none").double().numpy()
        trust = lower_posterior((losses - losses.min()) / max(np.ptp(losses), 1e-12), **_MIXTURE)
        if is_uneven(given):
            trust = np.maximum(
                trust, spared_if_uneven(np.log(losses + 1e-8), logits.softmax(1).numpy(), given)
            )
        return torch.from_numpy(trust)

    def _relabel(self, probabilities: Tensor) -> None:
        """On uneven data the networks lean to the large classes, so a label that both trust stays."""
        trusted = torch.minimum(*(peer.trust for peer in self.peers)) > 0.5
        self.labels = self.labels.where(trusted & is_uneven(self.real.given), probabilities.argmax(1))
        self.real.relabel(self.labels.numpy())

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.real.relabel(self.labels.numpy())
