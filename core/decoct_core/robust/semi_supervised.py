"""What RDC's network takes from DivideMix: the mixture that splits the labels, and two parts of the loss."""

import math
import warnings
from typing import Any

import numpy as np
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor
lazy from sklearn.exceptions import ConvergenceWarning
lazy from sklearn.mixture import GaussianMixture


def lower_posterior(losses: NDArray[Any], **fitting: float) -> NDArray[Any]:
    """How likely each loss is to belong to the lower of two Gaussians."""
    if np.ptp(losses) == 0:
        return np.ones(len(losses))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # DivideMix stops it early
        mixture = GaussianMixture(2, random_state=0, **fitting).fit(losses[:, None])
    lower: NDArray[Any] = mixture.predict_proba(losses[:, None])[:, mixture.means_.argmin()]
    return lower if (lower > 0.5).any() else 1 - lower


def sharpened(probabilities: Tensor) -> Tensor:
    squares = probabilities.square()
    return squares / squares.sum(-1, keepdim=True)


def prior_loss(logits: Tensor, prior: Tensor) -> Tensor:
    """L_reg: the divergence of the batch's mean prediction from the class prior."""
    return F.kl_div(logits.log_softmax(1).logsumexp(0) - math.log(len(logits)), prior, reduction="sum")


def larger_share(draw: np.random.Generator, beta: float) -> float:
    share = draw.beta(beta, beta)
    return max(share, 1 - share)


def ramp(epochs_after_warmup: float, ramp_epochs: int) -> float:
    return min(1, epochs_after_warmup / ramp_epochs) if ramp_epochs else 1
