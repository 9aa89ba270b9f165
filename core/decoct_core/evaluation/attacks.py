"""The attacks, on images in [0, 1]. Whatever one returns is brought into its budget and checked again."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from decoct.settings.attacks import Attack
from decoct_core.device import chunks, upload
from decoct_core.evaluation.autoattack import library_attack, parts_of
from decoct_core.evaluation.classifier import Classifier
from decoct_core.randomness import Stream

# From images and their labels to perturbed images.
Assault = Callable[[Classifier, Tensor, Tensor, Stream], Tensor]

_CW_RATE = 0.01


def assaults(attack: Attack, classes: int) -> dict[str, Assault]:
    """The attack's parts, by name. Each need only face the images that those before it left standing."""
    if attack.name == "cw":
        return {"cw": partial(carlini_wagner, attack=attack)}
    if not attack.eps:
        return {}
    if attack.name not in ("square", "autoattack"):
        return {attack.name: partial(descend, attack=attack)}

    def bounded(part: str, classifier: Classifier, images: Tensor, labels: Tensor, stream: Stream) -> Tensor:
        attacked = library_attack(part, classifier, images, labels, attack, classes, stream)
        return (images + _projected(attacked.nan_to_num() - images, attack)).clamp(0, 1)

    return {part: partial(bounded, part) for part in parts_of(attack, classes)}


def descend(
    classifier: Classifier,
    images: Tensor,
    labels: Tensor,
    stream: Stream,
    attack: Attack,
    *,
    until_fooled: bool = True,
    clip: bool = True,
) -> Tensor:
    """PGD (Madry et al., 2018), FGSM as its one step, and MIM (Dong et al., 2018) with momentum.

    Gives each image's first iterate that fools the classifier, or else the last one.
    """

    def valid(pixels: Tensor) -> Tensor:
        return pixels.clamp(0, 1) if clip else pixels

    attacked = (
        valid(images + _random_start(images, attack, stream)) if attack.random_start else images.clone()
    )
    standing, velocity = torch.arange(len(images), device=images.device), torch.zeros_like(images)
    for _ in range(attack.steps):
        gradient, right = _gradient(classifier, attacked[standing], labels[standing])
        if until_fooled:
            standing, gradient = standing[right], gradient[right]
            if not len(standing):
                break
        if attack.name == "mim":
            gradient = velocity[standing] = velocity[standing] + _unit(gradient, order=1)
        direction = gradient.sign() if attack.norm == "linf" else _unit(gradient)
        change = attacked[standing] + attack.step_size * direction - images[standing]
        attacked[standing] = valid(images[standing] + _projected(change, attack))
    return attacked


def carlini_wagner(
    classifier: Classifier, images: Tensor, labels: Tensor, stream: Stream, attack: Attack
) -> Tensor:
    """The nearest fooling image that it finds, in ℓ₂ and at any distance, or else the image itself."""
    best, least = images.clone(), torch.full_like(images[:, :1, :1, :1], torch.inf)
    for part in chunks(len(images), classifier.images_per_pass):
        free = (2 * images[part] - 1).clamp(-1 + 1e-6, 1 - 1e-6).atanh().requires_grad_()
        optimizer = torch.optim.Adam([free], _CW_RATE)
        for _ in range(attack.steps):
            candidate = (free.tanh() + 1) / 2
            logits = classifier(candidate)
            true, others = _split(logits, labels[part])
            distortion = (candidate - images[part]).square().sum((1, 2, 3), keepdim=True)
            loss = distortion.sum() + attack.weight * (true - others.amax(1)).relu().sum()
            (free.grad,) = torch.autograd.grad(loss, free)
            better = (logits.argmax(1) != labels[part])[:, None, None, None] & (distortion < least[part])
            best[part] = candidate.detach().where(better, best[part])
            least[part] = distortion.detach().where(better, least[part])
            optimizer.step()
    return best


def _gradient(classifier: Classifier, images: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """The direction in which cross-entropy grows, and which images are still classified rightly."""
    gradients, right = [], []
    for part in chunks(len(images), classifier.images_per_pass):
        pixels = images[part].detach().requires_grad_()
        logits = classifier(pixels)
        # Cross-entropy is the softplus of this margin, so per image their gradients point the same way.
        # The margin's does not round to zero when the network is sure.
        true, others = _split(logits, labels[part])
        gradients.append(torch.autograd.grad((others.logsumexp(1) - true).sum(), pixels)[0])
        right.append(logits.argmax(1) == labels[part])
    return torch.cat(gradients), torch.cat(right)


def _split(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """The true class's logit, and all the logits with that one at −∞."""
    others = logits.masked_fill(F.one_hot(labels, logits.shape[1]).bool(), -torch.inf)
    return logits.gather(1, labels[:, None])[:, 0], others


def _projected(change: Tensor, attack: Attack) -> Tensor:
    if attack.norm == "linf":
        return change.clamp(-attack.eps, attack.eps)
    return _unit(change) * _lengths(change).clamp(max=attack.eps)


def _random_start(images: Tensor, attack: Attack, stream: Stream) -> Tensor:
    draw = stream.generator()
    if attack.norm == "linf":
        return upload(draw.uniform(-attack.eps, attack.eps, images.shape), images.device)
    radii = upload(draw.uniform(0, attack.eps, (len(images), 1, 1, 1)), images.device)
    return radii * _unit(upload(draw.standard_normal(images.shape), images.device))


def _lengths(images: Tensor, order: int = 2) -> Tensor:
    lengths: Tensor = torch.linalg.vector_norm(images, order, dim=(1, 2, 3), keepdim=True)
    return lengths


def _unit(images: Tensor, order: int = 2) -> Tensor:
    return images / _lengths(images, order).clamp(min=1e-20)
