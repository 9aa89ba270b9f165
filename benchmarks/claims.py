"""The claims of the RDC and GUARD papers, at a size for a CPU, paired over three seeds.

python -m benchmarks.claims {rdc,guard}
"""

import argparse
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Any

from benchmarks.jobs import run
from decoct.report import EvaluationResult

SEEDS = (0, 1, 2)
NARROW = {"name": "convnet", "width": 32}
SMALL_MNIST = {"dataset": "mnist", "train_images": 5000, "network": NARROW, "effort": "quick"}


def students(spec: dict[str, Any]) -> EvaluationResult:
    return run(SMALL_MNIST | spec).evaluations[0]


def print_table(rows: Mapping[str, Sequence[float]]) -> None:
    print("| |", *(f"Seed {seed} |" for seed in SEEDS), "Mean |")
    print("|---" * (len(SEEDS) + 2) + "|")
    for name, values in rows.items():
        print(f"| {name} |", *(f"{value:.3g} |" for value in [*values, fmean(values)]))


def rdc() -> None:
    """How much of what asymmetric noise costs IDM does RDC win back?"""

    def accuracies(rate: float, rdc: bool) -> list[float]:
        spec = {
            "method": {"name": "idm", "steps": 400, "label_weight": 0.5},
            "rdc": rdc,
            "evaluation": {"networks": [NARROW], "baseline": False},
        }
        noises = ({"kind": "asymmetric", "rate": rate, "seed": seed} for seed in SEEDS)
        return [100 * students(spec | {"noise": noise, "seed": noise["seed"]}).clean.mean for noise in noises]

    clean, noisy, robust = accuracies(0, rdc=False), accuracies(0.4, rdc=False), accuracies(0.4, rdc=True)
    won_back = [100 * (r - n) / (c - n) for c, n, r in zip(clean, noisy, robust, strict=True)]
    print_table({"Clean labels": clean, "40% asymmetric": noisy, "With RDC": robust, "Won back, %": won_back})


def guard() -> None:
    """Are ordinary students of DC more robust, and their loss flatter, with GUARD?"""
    spec = {
        "method": {"name": "dc", "start": "noise"},
        "ipc": 1,
        "attacks": ["linf", "l2"],
        "evaluation": {
            "networks": [NARROW],
            "runs": 5,
            "protocol": "native",
            "curvature": {"spectrum_images": 0},
            "baseline": False,
            "eps_curve": False,
        },
    }
    results = {
        flag: [students(spec | {"guard": flag, "seed": seed}) for seed in SEEDS] for flag in (False, True)
    }
    figures: dict[str, Callable[[Any], float]] = {
        "Clean": lambda result: 100 * result.clean.mean,
        "PGD ℓ∞": lambda result: 100 * result.attacks[0].mean,
        "PGD ℓ₂": lambda result: 100 * result.attacks[1].mean,
        "Top eigenvalue": lambda result: result.curvature.top_eigenvalue.mean,
        "Gradient change": lambda result: result.curvature.gradient_change.mean,
        "Gradient norm": lambda result: result.curvature.gradient_norm.mean,
    }
    print_table(
        {
            f"{name}, {'GUARD' if flag else 'plain'}": [figure(result) for result in results[flag]]
            for name, figure in figures.items()
            for flag in results
        }
    )


if __name__ == "__main__":
    claims = {"rdc": rdc, "guard": guard}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("claim", choices=claims)
    claims[parser.parse_args().claim]()
