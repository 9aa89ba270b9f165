"""Weight gradients class by class, which DC, DSA, DCC and Acc-DD compare."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.func import functional_call, grad, vmap

from decoct_core.losses import Loss, in_passes
from decoct_core.networks.fusion import at_most
from decoct_core.networks.network import Network


def matrices(network: Network) -> dict[str, Tensor]:
    """Every weight but the biases and the norms'."""
    return {name: weight for name, weight in network.named_parameters() if weight.ndim > 1}


def class_gradients(
    network: Network, weights: Mapping[str, Tensor], loss: Loss, inputs: Tensor, labels: Tensor
) -> list[Tensor]:
    """For G×n inputs and G×1 labels, each class's own gradient of each of `weights`: G×outputs×….

    They are differentiable if the inputs are.
    """
    labels = labels.expand(inputs.shape[:2])
    # vmap has slower kernels than plain autograd, and cannot use compiled passes.
    if len(inputs) == 1 or (network.arithmetic != "eager" and not inputs.requires_grad):
        classes = [mean_gradient(network, weights, loss, *each) for each in zip(inputs, labels, strict=True)]
        return [torch.stack(each) for each in zip(*classes, strict=True)]
    constants = {name: weight.detach() for name, weight in network.named_parameters()}

    @at_most("eager")
    def class_loss(varied: dict[str, Tensor], inputs: Tensor, labels: Tensor) -> Tensor:
        return loss(lambda x: functional_call(network, constants | varied, x), inputs, labels)[0]

    varied = {name: constants[name] for name in weights}
    return list(vmap(grad(class_loss), in_dims=(None, 0, 0))(varied, inputs, labels).values())


def mean_gradient(
    network: Network, weights: Mapping[str, Tensor], loss: Loss, inputs: Tensor, labels: Tensor
) -> list[Tensor]:
    totals = [torch.zeros_like(weight) for weight in weights.values()]
    with at_most("piecewise" if inputs.requires_grad else network.arithmetic):
        for share in in_passes(loss, network, inputs, labels, network.images_per_pass):
            gradients = torch.autograd.grad(share, list(weights.values()), create_graph=inputs.requires_grad)
            totals = [total + gradient for total, gradient in zip(totals, gradients, strict=True)]
    return totals
