"""Which labels are probably wrong: a network's predictions, unmixed, give each label's chance of being so."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from decoct.settings.recipes import Recipe
from decoct_core.data.dataset import Split
from decoct_core.data.real import RealData
from decoct_core.device import chunks, upload
from decoct_core.networks.network import Network
from decoct_core.randomness import Indices, Stream
from decoct_core.robust.golden import class_prior, is_uneven
from decoct_core.robust.unmixing import unmix
from decoct_core.training import Trainer

_MOST_EMPHASIS = 10
_LEAST_DOUBT = 0.25


class Auditor(Trainer):
    """Over its second half, it averages what it predicts for each image just before learning it."""

    saved = (*Trainer.saved, "votes")

    def __init__(self, network: Network, recipe: Recipe, real: RealData, stream: Stream) -> None:
        super().__init__(network, recipe, real, stream)
        self.votes = torch.zeros(len(real), network.head.out_features, device=real.device)
        # On uneven data a rare class must be learnt in time to vouch for its images.
        prior = class_prior(real.given, network.head.out_features)
        self.emphasis = upload(1 / (len(real.classes) * prior).clip(min=1 / _MOST_EMPHASIS), real.device)
        self.first_vote = recipe.length // 2 * (self.steps // recipe.length)

    def extras(self, index: int) -> list[Tensor]:
        """The batch's rows, once they get votes."""
        return [upload(self.batch(index), self.network.device)] if index >= self.first_vote else []

    def losses(self, inputs: Tensor, labels: Tensor, *extras: Tensor) -> Iterator[Tensor]:
        for part in chunks(len(labels), self.network.images_per_pass):
            logits = self.network(inputs[part])
            for rows in extras:
                self.votes[rows[part]] += logits.detach().softmax(1)
            yield F.cross_entropy(logits, labels[part], self.emphasis, reduction="sum") / len(labels)

    def probabilities(self) -> Tensor:
        return self.votes / self.votes.sum(1, keepdim=True)


@dataclass(frozen=True)
class Judge:
    networks: Sequence[Network]
    real: RealData
    averaged: Tensor | None = None  # for the training images, in place of the networks' last word

    def of_training_images(self) -> NDArray[Any]:
        return (self._predicted(self.real) if self.averaged is None else self.averaged).cpu().numpy()

    def of_other_images(self, split: Split) -> NDArray[Any]:
        return (
            self._predicted(RealData(split, self.real.preprocess, self.real.allowed, self.real.device))
            .cpu()
            .numpy()
        )

    def _predicted(self, real: RealData) -> Tensor:
        rows = np.arange(len(real.given))
        return torch.stack(
            [real.outputs(each, rows, each.images_per_pass).softmax(1) for each in self.networks]
        ).mean(0)


class Verdicts(NamedTuple):
    doubt: NDArray[Any]  # the chance that the given label is wrong
    suggested: Indices  # the given label, unless it is suspect
    order: Indices  # most doubted first


def verdicts(probabilities: NDArray[Any], given: Indices, trained: int | None = None) -> Verdicts:
    """The most doubted are suspect, as many as the transition matrix says are wrong.

    Only the first `trained` rows, those of the training images, affect the verdicts on others.
    """
    rows, predicted = np.arange(len(given)), probabilities
    posterior, transition = unmix(predicted, given, trained)
    doubt = 1 - posterior[rows, given]
    if is_uneven(given[:trained]):  # a rare class is predicted rarely, which is no reason to doubt it
        prior = class_prior(given[:trained], predicted.shape[1])
        agrees = np.divide(predicted, prior, out=np.zeros_like(predicted), where=prior > 0).argmax(1) == given
        doubt = np.where(agrees, doubt * _LEAST_DOUBT, doubt)

    wrong = (1 - transition.diagonal())[predicted[:trained].argmax(1)].sum()
    cut = np.sort(doubt[:trained])[-max(1, round(wrong))]
    suspects, order = (doubt >= cut) & (doubt > _LEAST_DOUBT), np.argsort(-doubt, kind="stable")
    posterior[rows, given] = -1
    suggested = given.copy()
    suggested[suspects] = posterior[suspects].argmax(1)
    return Verdicts(doubt, suggested, order)
