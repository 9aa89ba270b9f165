"""Fitting the map from pixels to a network's input."""

import torch

from decoct.datasets import DatasetInfo
from decoct.preprocess import Preprocess
from decoct.settings.methods.base import Ridge
from decoct_core.data.dataset import Split
from decoct_core.device import chunks

_ROWS_AT_ONCE = 4096


def fit_preprocess(info: DatasetInfo, split: Split, ridge: Ridge | None, device: torch.device) -> Preprocess:
    """With a ridge, ZCA: (Σ + ridge·I)^(-1/2) (x − μ). The ridge keeps a constant channel finite."""
    mean, std = (torch.tensor(values, device=device) for values in (info.mean, info.std))
    if ridge is None:
        return Preprocess(mean, std)
    rows = split.images.reshape(len(split), -1)
    centre = torch.tensor(rows.mean(0) / 255, dtype=mean.dtype, device=device)
    covariance = torch.zeros(len(centre), len(centre), dtype=torch.float64, device=device)
    for part in chunks(len(rows), _ROWS_AT_ONCE):
        centred = torch.tensor(rows[part], device=device) / 255 - centre
        covariance += centred.T @ centred
    values, vectors = torch.linalg.eigh(covariance / len(rows))
    added = ridge.value * (values.mean().clamp(min=1e-6) if ridge.relative else 1)
    matrix = vectors * (values.clamp(min=0) + added).rsqrt() @ vectors.T
    return Preprocess(mean, std, matrix.to(mean.dtype), centre.view(info.shape))
