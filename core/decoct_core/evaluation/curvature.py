"""Each image's input Hessian, from exact Hessian-vector products, and the terms of GUARD's bound."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from decoct.datasets import DatasetInfo
from decoct.settings.attacks import pgd_of
from decoct.settings.evaluation import CurvatureSettings
from decoct.settings.flags import Guard
from decoct_core.data.dataset import Split
from decoct_core.device import upload
from decoct_core.evaluation.attacks import descend
from decoct_core.evaluation.classifier import Classifier
from decoct_core.evaluation.exam import Sitting
from decoct_core.losses import cross_entropy
from decoct_core.networks.fusion import at_most
from decoct_core.randomness import Stream
from decoct_core.robust.guard import GuardedLoss, lengths

_LANCZOS_STEPS = 24
_BLOCK_SIZE = 20
_ADVERSARY_STEPS = 20

TERMS = ("loss", "gradient_norm", "top_eigenvalue", "bound", "adversarial_loss", "cosine", "gradient_change")


@at_most("piecewise")
def hessian_products(classifier: Classifier, images: Tensor, labels: Tensor) -> Callable[[Tensor], Tensor]:
    """From N×D vectors to each image's own Hessian times its vector. The images do not interact."""
    pixels = images.detach().clone().requires_grad_()
    gradient = torch.autograd.grad(cross_entropy(classifier(pixels), labels), pixels, create_graph=True)[
        0
    ].flatten(1)
    return lambda vectors: torch.autograd.grad(gradient, pixels, vectors, retain_graph=True)[0].flatten(1)


def top_eigenpairs(
    classifier: Classifier, images: Tensor, labels: Tensor, stream: Stream
) -> tuple[Tensor, Tensor]:
    """By Lanczos: under instance norm the Hessian is indefinite, and powers could find the wrong end."""
    times_hessian = hessian_products(classifier, images, labels)
    vector = upload(stream.generator().standard_normal(images.flatten(1).shape), images.device)
    vectors, products = [], []
    for _ in range(min(_LANCZOS_STEPS, vector.shape[1])):
        vectors.append(F.normalize(vector, dim=1))
        products.append(vector := times_hessian(vectors[-1]))
        basis = torch.stack(vectors, 1)  # N×k×D
        for _ in range(2):  # rounding spoils one orthogonalisation
            vector = vector - (vector[:, None] @ basis.mT @ basis)[:, 0]
    projected = basis @ torch.stack(products, 2)
    values, weights = torch.linalg.eigh((projected + projected.mT) / 2)
    return values[:, -1], (weights[:, None, :, -1] @ basis)[:, 0]


def spectrum(classifier: Classifier, image: Tensor, label: Tensor) -> Tensor:
    """All the eigenvalues of one image's Hessian, largest first. Copies of the image give a column each."""
    size = image.numel()
    copies = min(size, classifier.images_per_pass)
    times_hessian = hessian_products(classifier, image.expand(copies, *image.shape), label.expand(copies))
    axes = torch.eye(size + copies, size, device=image.device)
    hessian = torch.cat([times_hessian(axes[first : first + copies]) for first in range(0, size, copies)])[
        :size
    ]
    values: Tensor = torch.linalg.eigvalsh((hessian + hessian.T) / 2)
    return values.flip(0)


class BoundExam(Sitting):
    saved = ("terms",)

    def __init__(
        self,
        classifier: Classifier,
        scored: Split,
        settings: CurvatureSettings,
        dataset: DatasetInfo,
        stream: Stream,
    ) -> None:
        super().__init__(classifier, scored, settings.images, _BLOCK_SIZE, stream)
        self.adversary = pgd_of(dataset, norm="l2", eps=settings.radius, steps=_ADVERSARY_STEPS)
        self.guarded = GuardedLoss(Guard(step=Guard().step * dataset.radius_scale), classifier.preprocess)
        self.terms = torch.zeros(len(TERMS), dtype=torch.float64)  # means over the images

    def step(self, index: int) -> Tensor:
        (images, labels), stream = self.images(self.blocks[index]), self.stream / index
        classifier, radius = self.classifier, self.adversary.eps
        top, direction = top_eigenpairs(classifier, images, labels, stream)
        attacked = descend(classifier, images, labels, stream / "attack", self.adversary, until_fooled=False)
        with torch.no_grad():
            change, here = self.guarded.term(
                classifier.network, classifier.preprocess(images), labels, cross_entropy
            )
            adversarial = cross_entropy(classifier(attacked), labels)
        slope, cosine = (
            lengths(here.gradient).sum(),
            F.cosine_similarity(here.gradient.flatten(1), direction, eps=1e-20),
        )
        bound = here.loss + radius * slope + radius**2 * top.sum() / 2
        sums = torch.stack([here.loss, slope, top.sum(), bound, adversarial, cosine.abs().sum(), change])
        self.terms += sums.cpu() / len(self.rows)
        return sums.sum() * 0  # no loss, but NaN if a term is


class SpectrumExam(Sitting):
    saved = ("eigenvalues",)

    def __init__(
        self, classifier: Classifier, scored: Split, settings: CurvatureSettings, stream: Stream
    ) -> None:
        super().__init__(classifier, scored, settings.spectrum_images, 1, stream)
        self.eigenvalues = torch.zeros(scored.images[0].size if self.steps else 0, dtype=torch.float64)

    def step(self, index: int) -> Tensor:
        (image,), (label,) = self.images(self.blocks[index])
        self.eigenvalues += spectrum(self.classifier, image, label).cpu() / self.steps
        return self.eigenvalues.sum() * 0
