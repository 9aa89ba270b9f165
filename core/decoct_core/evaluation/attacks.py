"""Projected gradient descent (Madry et al., 2018) on images in [0, 1]."""

import torch
import torch.nn.functional as F
from torch import Tensor

from decoct.settings.attacks import Attack
from decoct_core.device import chunks, upload
from decoct_core.evaluation.classifier import Classifier
from decoct_core.randomness import Stream


def pgd(classifier: Classifier, images: Tensor, labels: Tensor, attack: Attack, stream: Stream) -> Tensor:
    """For each image the first iterate that fools the classifier, or else the last one."""
    attacked = (images + _random_start(images, attack, stream)).clamp(0, 1)
    standing = torch.arange(len(images), device=images.device)
    for _ in range(attack.steps):
        if not len(standing):
            break
        gradient, right = _gradient(classifier, attacked[standing], labels[standing])
        standing, gradient = standing[right], gradient[right]
        direction = gradient.sign() if attack.norm == "linf" else _unit(gradient)
        change = attacked[standing] + attack.step_size * direction - images[standing]
        if attack.norm == "linf":
            change = change.clamp(-attack.eps, attack.eps)
        else:
            change = _unit(change) * _lengths(change).clamp(max=attack.eps)
        attacked[standing] = (images[standing] + change).clamp(0, 1)
    return attacked


def _gradient(classifier: Classifier, images: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """The direction in which cross-entropy grows, and which images are still classified rightly."""
    gradients, right = [], []
    for part in chunks(len(images), classifier.images_per_pass):
        pixels = images[part].detach().requires_grad_()
        logits = classifier(pixels)
        # Cross-entropy is the softplus of this margin, so per image their gradients point the same way.
        # The margin's does not round to zero when the network is sure.
        others = logits.masked_fill(F.one_hot(labels[part], logits.shape[1]).bool(), -torch.inf)
        margin = others.logsumexp(1) - logits.gather(1, labels[part, None])[:, 0]
        gradients.append(torch.autograd.grad(margin.sum(), pixels)[0])
        right.append(logits.argmax(1) == labels[part])
    return torch.cat(gradients), torch.cat(right)


def _random_start(images: Tensor, attack: Attack, stream: Stream) -> Tensor:
    draw = stream.generator()
    if attack.norm == "linf":
        return upload(draw.uniform(-attack.eps, attack.eps, images.shape), images.device)
    radii = upload(draw.uniform(0, attack.eps, (len(images), 1, 1, 1)), images.device)
    return radii * _unit(upload(draw.standard_normal(images.shape), images.device))


def _lengths(images: Tensor) -> Tensor:
    lengths: Tensor = torch.linalg.vector_norm(images, dim=(1, 2, 3), keepdim=True)
    return lengths


def _unit(images: Tensor) -> Tensor:
    return images / _lengths(images).clamp(min=1e-20)
