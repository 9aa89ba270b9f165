"""DC: Dataset Condensation with Gradient Matching (Zhao, Mopuri and Bilen, 2021), and DSA, which
adds a siamese augmentation (Zhao and Bilen, 2021).

Minimise Σ_c D(∇_W loss(real batch of c), ∇_W CE(S_c)) while the network trains on S. D sums one minus
the cosine over the rows of each weight matrix; biases and norms take no part.
"""

from collections.abc import Iterator
from copy import deepcopy

import torch
from torch import Tensor
from torch.func import functional_call, grad, vmap

from decoct.settings.methods import Dc
from decoct_core.augment import Augmenter
from decoct_core.device import chunks
from decoct_core.methods.seams import Seams
from decoct_core.methods.synthesis import Synthesis
from decoct_core.networks.network import Network
from decoct_core.randomness import Stream
from decoct_core.training import Loss, TensorExamples, Trainer, cross_entropy


class GradientMatching(Synthesis[Dc]):
    saved = (*Synthesis.saved, "network")

    def __init__(self, settings: Dc, ipc: int, seams: Seams, stream: Stream) -> None:
        super().__init__(settings, ipc, seams, stream)
        self.recipe = settings.network_recipe(self.real.flip)
        self.network = deepcopy(self.networks.draw(stream / 0 / "network").network)

    def step(self, index: int) -> Tensor:
        stream = self.stream / index
        loss = self.update(self.losses(self.network, stream), stream)
        self.networks.advance(index)
        if (index + 1) % self.settings.steps_per_network:
            examples = TensorExamples(
                self.images.inputs().detach().flatten(0, 1), self.images.labels.flatten()
            )
            Trainer(self.network, self.recipe, examples, stream / "training").turn(0)
        else:
            drawn = self.networks.draw(self.stream / (index + 1) / "network")
            self.network.load_state_dict(drawn.network.state_dict())
        return loss

    def losses(self, network: Network, stream: Stream) -> Iterator[Tensor]:
        augment, batch = Augmenter(self.recipe.augmentation, self.real.flip), self.settings.real_batch
        for group in self.pairs(network, augment, batch, stream, together=batch):
            labels = group.labels[:, :1]
            target = class_gradients(network, self.seams.real_loss, group.real, labels)
            ours = class_gradients(network, cross_entropy, group.synthetic, labels)
            yield torch.stack([distance(*pair) for pair in zip(target, ours, strict=True)]).sum()


def distance(real: Tensor, synthetic: Tensor) -> Tensor:
    """Between two G×outputs×… gradients of one weight."""
    real, synthetic = real.flatten(2), synthetic.flatten(2)
    lengths = torch.linalg.vector_norm(real, dim=2) * torch.linalg.vector_norm(synthetic, dim=2)
    cosines: Tensor = (real * synthetic).sum(2) / (lengths + 1e-6)
    return (1 - cosines).sum()


def class_gradients(network: Network, loss: Loss, inputs: Tensor, labels: Tensor) -> list[Tensor]:
    """For G×n inputs and G×1 labels, each class's own gradient of every weight matrix: G×outputs×….

    They are differentiable if the inputs are.
    """
    weights = {name: weight for name, weight in network.named_parameters() if weight.ndim > 1}
    labels = labels.expand(inputs.shape[:2])
    if len(inputs) > 1:
        constants = {name: weight.detach() for name, weight in network.named_parameters()}

        def class_loss(varied: dict[str, Tensor], inputs: Tensor, labels: Tensor) -> Tensor:
            return loss(lambda x: functional_call(network, constants | varied, x), inputs, labels)[0]

        varied = {name: constants[name] for name in weights}
        return list(vmap(grad(class_loss), in_dims=(None, 0, 0))(varied, inputs, labels).values())

    # A class that fills a pass alone needs no vmap, and plain autograd has the faster CPU kernels.
    count, totals = labels.shape[1], [torch.zeros_like(weight) for weight in weights.values()]
    for part in chunks(count, network.images_per_pass):
        share = loss(network, inputs[0, part], labels[0, part])[0] * ((part.stop - part.start) / count)
        gradients = torch.autograd.grad(share, list(weights.values()), create_graph=inputs.requires_grad)
        totals = [total + gradient for total, gradient in zip(totals, gradients, strict=True)]
    return [total[None] for total in totals]
