"""DD-Ranking (Li et al., 2025): how much of a set's accuracy is owed to its images."""

import math
from collections.abc import Mapping

from decoct.report import Ranking

_WEIGHT = 0.5


def _normalised(value: float) -> float:
    return (math.exp(value) - 1 / math.e) / (math.e - 1 / math.e)


def label_robust_score(hlr: float, ior: float) -> float:
    return _normalised(_WEIGHT * ior - (1 - _WEIGHT) * hlr)


def ranking(accuracy: float, controls: Mapping[str, float]) -> Ranking:
    hlr, ior = controls["whole"] - controls["hard"], accuracy - controls["random"]
    augmented, bare = (controls[name] - controls[f"{name} random"] for name in ("augmented", "bare"))
    return Ranking(
        hlr=hlr,
        ior=ior,
        lrs=label_robust_score(hlr, ior),
        ars=_normalised(_WEIGHT * augmented + (1 - _WEIGHT) * bare),
        lrs_from_points=label_robust_score(100 * hlr, 100 * ior),
        accuracies=dict(controls),
    )
