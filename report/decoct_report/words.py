"""How figures and students are named, wherever they are shown."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from decoct.plan import label_of
from decoct.report import AttackScore, CurvePoint, EvaluationResult, Score


def percent(score: Score | float) -> str:
    if not isinstance(score, Score):
        return f"{100 * score:.1f}"
    return percent(score.mean) + ("" if score.std is None else f" ± {percent(score.std)}")


def radius(attack: AttackScore | CurvePoint) -> str:
    if attack.eps is None:
        return "unbounded"
    levels = round(attack.eps * 255, 6)
    return (
        f"{levels:g}/255"
        if attack.norm == "linf" and levels and (2 * levels).is_integer() and levels < 20
        else f"{attack.eps:.3g}"
    )


def attack_names(result: EvaluationResult) -> list[str]:
    """One for each attack, with as much as it takes to tell them apart."""
    names = [each.name for each in result.attacks]
    for detail in (radius, lambda each: each.norm, lambda each: f"{each.steps} steps"):
        counts = Counter(names)
        names = [
            f"{name} {detail(each)}" if counts[name] > 1 else name
            for name, each in zip(names, result.attacks, strict=True)
        ]
    return [
        name if names.count(name) == 1 else f"{name} #{number}" for number, name in enumerate(names, start=1)
    ]


def students(result: EvaluationResult, plan: Mapping[str, Any]) -> str:
    """With whatever departs from the protocol, so that no figure passes for a comparable one."""
    protocol = (
        f"native to {label_of(plan).partition(' + ')[0]}" if result.protocol == "native" else result.protocol
    )
    parts = [f"{len(result.clean.runs)} × {result.network}", protocol]
    parts += [f"{option} {value}" for option, value in result.departures.items()]
    if plan["evaluation"]["epochs"] or (plan.get("task") == "evaluate" and not plan["source"]):
        parts.append(f"{result.recipe.length} epochs")
    if result.adversarial_training:
        parts.append("trained adversarially")
    if result.split != "test":
        parts.append(f"on {result.split} images")
    return ", ".join(parts)


def size(count: float) -> str:
    unit, scale = ("GB", 1e9) if count >= 1e9 else ("MB", 1e6) if count >= 1e6 else ("kB", 1e3)
    return f"{count / scale:,.{int(count < 10 * scale)}f} {unit}"
