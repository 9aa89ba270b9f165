"""Each method's step as its paper's algorithm reads: a loop over the classes, and autograd for the rest."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count, cycle
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.func import functional_call

from benchmarks.speed.cases import Case
from benchmarks.speed.plain_parts import Parts
from decoct.settings.methods.frepo import Frepo
from decoct.settings.methods.gradients import AccDd, AlongTraining
from decoct.settings.methods.means import Auto, Dm, Idm
from decoct.settings.methods.sre2l import Sre2l
from decoct.settings.methods.unrolled import Dd, Trajectories
from decoct.settings.recipes import Augmentation
from decoct_core.losses import one_hot
from decoct_core.methods.dc import distance
from decoct_core.networks.network import Network

_BATCH = 256
Step = Callable[[int], object]


def total(terms: Iterator[Tensor]) -> Tensor:
    return torch.stack(list(terms)).sum()


def apart(network: Network, real: Tensor, synthetic: Tensor) -> Tensor:
    return (network.embed(real).detach().mean(0) - network.embed(synthetic).mean(0)).square().sum()


def training(parts: Parts, kind: Augmentation = "dsa", network: Network | None = None) -> Step:
    """An epoch on the synthetic set. GUARD has no part in that of a method's own network."""
    student = network or parts.network()

    def loss(inputs: Tensor, labels: Tensor) -> Tensor:
        views = parts.augmented(inputs, kind)
        return F.cross_entropy(student(views), labels) if network else parts.real_loss(student, views, labels)

    def epoch(index: int) -> None:
        images, labels = parts.synthetic().detach(), parts.labels.flatten()
        for batch in zip(images.split(_BATCH), labels.split(_BATCH), strict=True):
            parts.train(student, partial(loss, *batch))

    return epoch


def dm(parts: Parts, settings: Dm) -> Step:
    def step(index: int) -> None:
        network = parts.network().requires_grad_(False)
        parts.descend(total(apart(network, *pair) for *pair, _ in parts.pairs(settings.real_batch, "dsa")))

    return step


def auto(parts: Parts, settings: Auto) -> Step:
    def step(index: int) -> None:
        blend, teacher = (parts.network().requires_grad_(False) for _ in range(2))
        size = 1 if index % settings.steps_per_snapshot else settings.mean_images
        parts.descend(
            total(
                apart(blend, real, ours) + F.cross_entropy(teacher(ours), label.expand(len(ours)))
                for real, ours, label in parts.pairs(size, "idc-cutout")
            )
        )

    return step


def idm(parts: Parts, settings: Idm) -> Step:
    pool, rdc = [parts.network() for _ in range(settings.networks_per_step)], parts.plan.rdc

    def step(index: int) -> None:
        for network in pool:
            for number, (real, ours, label) in enumerate(parts.pairs(settings.real_batch, "dsa")):
                features, logits = network.features_and_logits(ours)
                loss = (network.features(real).detach().mean(0) - features.mean(0)).square().sum()
                parts.descend(loss + F.cross_entropy(logits, label.expand(len(ours))), [number])
        for network in pool:
            parts.train_on_real(
                network, *((1, rdc.batch) if rdc else (settings.network_steps, settings.network_batch))
            )

    return step


def gradients(
    parts: Parts, network: Network, real: Tensor, ours: Tensor, label: Tensor
) -> list[list[Tensor]]:
    """Of the real and the synthetic side, for the weight matrices."""
    weights = list(network.parameters())
    sides = (
        torch.autograd.grad(parts.real_loss(network, real, label.expand(len(real))), weights),
        torch.autograd.grad(
            F.cross_entropy(network(ours), label.expand(len(ours))), weights, create_graph=True
        ),
    )
    return [[each[None] for each in side if each.ndim > 1] for side in sides]


def dc(parts: Parts, settings: AlongTraining) -> Step:
    kind: Augmentation = "dsa" if settings.augments else "none"
    epoch = training(parts, kind, network := parts.network())

    def step(index: int) -> None:
        classes = [gradients(parts, network, *each) for each in parts.pairs(settings.real_batch, kind)]
        if settings.name == "dcc":  # type: ignore[attr-defined]
            sides = zip(*classes, strict=True)
            classes = [[[torch.stack(each).mean(0) for each in zip(*side, strict=True)] for side in sides]]
        parts.descend(total(distance(*each) for each in classes))
        for number in range(settings.network_epochs):
            epoch(number)

    return step


def acc_dd(parts: Parts, settings: AccDd) -> Step:
    network = parts.network()

    def step(index: int) -> None:
        for number, each in enumerate(
            parts.pairs(settings.real_batch, "idc-cutout", settings.synthetic_batch)
        ):
            sides = zip(*gradients(parts, network, *each), strict=True)
            parts.descend(total((a - b).square().sum() for a, b in sides), [number])
        parts.train_on_real(network, settings.network_steps, settings.network_batch, "idc")

    return step


def unrolled(network: Network, lessons: Sequence[tuple[Tensor, Tensor]]) -> dict[str, Tensor]:
    weights: dict[str, Tensor] = dict(network.named_parameters())
    for inputs, labels in lessons:
        loss = F.cross_entropy(functional_call(network, weights, inputs), labels)
        slopes = torch.autograd.grad(loss, list(weights.values()), create_graph=True)
        weights = {name: weights[name] - 0.01 * slope for name, slope in zip(weights, slopes, strict=True)}
    return weights


def dd(parts: Parts, settings: Dd) -> Step:
    def step(index: int) -> None:
        groups = [(parts.synthetic((slice(None), n)), labels) for n, labels in enumerate(parts.labels.T)]
        model = partial(
            functional_call, network := parts.network(), unrolled(network, groups * settings.passes)
        )
        parts.descend(parts.real_loss(model, *parts.batch(settings.real_images)))

    return step


def mtt(parts: Parts, settings: Trajectories) -> Step:
    network, size = parts.network(), settings.synthetic_batch

    def step(index: int) -> None:
        batches = cycle(zip(parts.synthetic().split(size), parts.labels.flatten().split(size), strict=True))
        lessons = [
            (parts.augmented(x), y) for _, (x, y) in zip(range(settings.student_steps), batches, strict=False)
        ]
        parts.descend(total(each.square().sum() for each in unrolled(network, lessons).values()))

    return step


def frepo(parts: Parts, settings: Frepo) -> Step:
    network, classes = parts.network(), len(parts.classes)
    epoch = training(parts, "none", network)

    def step(index: int) -> None:
        inputs, targets = parts.synthetic(), one_hot(parts.labels.flatten(), classes)
        if settings.mirror:
            inputs, targets = torch.cat([inputs, inputs.flip(-1)]), targets.repeat(2, 1)
        features = network.requires_grad_(False).embed(inputs)
        kernel = features @ features.T
        head = features.T @ torch.linalg.solve(kernel + 1e-3 * kernel.diag().diag(), targets)
        real, labels = parts.batch(settings.real_images)
        parts.descend(
            parts.real_loss(lambda x: network.embed(x) @ head, real, one_hot(labels, classes), F.mse_loss)
        )
        with network.requires_grad_().batch_statistics():
            epoch(index)

    return step


def sre2l(parts: Parts, settings: Sre2l) -> Step:
    teacher, distances = parts.network().requires_grad_(False), list[Tensor]()

    def compare(layer: nn.Module, arguments: tuple[Tensor]) -> None:
        distances.extend(each.norm() for each in torch.var_mean(arguments[0], (0, 2, 3), correction=0))

    for layer in teacher.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.register_forward_pre_hook(compare)

    def step(index: int) -> None:
        for number, labels in enumerate(parts.labels.T):
            distances.clear()
            logits = teacher(parts.synthetic((slice(None), number)).roll((1, 2), (2, 3)))
            (F.cross_entropy(logits, labels) + total(iter(distances))).backward()
        parts.descend(parts.values.sum())

    return step


_METHODS: dict[str, Callable[[Parts, Any], Step]] = {
    "training": lambda parts, settings: training(parts),
    "auto": auto,
    "dm": dm,
    "idm": idm,
    **dict.fromkeys(("dc", "dsa", "dcc"), dc),
    "acc-dd": acc_dd,
    "dd": dd,
    **dict.fromkeys(("mtt", "datm"), mtt),
    "frepo": frepo,
    "sre2l": sre2l,
}


def steps(case: Case, device: torch.device) -> Iterator[object]:
    parts = Parts(case, device)
    return map(_METHODS[case.what](parts, parts.plan.method), count())
