"""The top eigenvalue of each image's input Hessian, from exact Hessian-vector products."""

import torch
import torch.nn.functional as F
from torch import Tensor

from decoct_core.device import upload
from decoct_core.evaluation.classifier import Classifier
from decoct_core.randomness import Stream

_LANCZOS_STEPS = 24


def top_eigenvalues(classifier: Classifier, images: Tensor, labels: Tensor, stream: Stream) -> Tensor:
    """Lanczos, for all the images at once: they do not interact, so one product serves them all.

    Under instance norm the Hessian is indefinite, and power iteration could find the wrong end.
    """
    pixels = images.detach().requires_grad_()
    loss = F.cross_entropy(classifier(pixels), labels, reduction="sum")
    gradient = torch.autograd.grad(loss, pixels, create_graph=True)[0].flatten(1)

    vector = upload(stream.generator().standard_normal(gradient.shape), images.device)
    vectors, products = [], []
    for _ in range(min(_LANCZOS_STEPS, gradient.shape[1])):
        vectors.append(F.normalize(vector, dim=1))
        vector = torch.autograd.grad(gradient, pixels, vectors[-1], retain_graph=True)[0].flatten(1)
        products.append(vector)
        basis = torch.stack(vectors, 1)  # N×k×D
        for _ in range(2):  # rounding spoils one orthogonalisation
            vector = vector - (vector[:, None] @ basis.mT @ basis)[:, 0]
    projected = basis @ torch.stack(products, 2)
    eigenvalues: Tensor = torch.linalg.eigvalsh((projected + projected.mT) / 2)
    return eigenvalues[:, -1]
