"""DivideMix's split, targets and losses against their definitions, in float64."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from sklearn.mixture import GaussianMixture
from torch.testing import assert_close

from decoct.settings.relabel import DivideMix
from decoct_core.augment import Augmenter
from decoct_core.randomness import sample
from decoct_core.robust.dividemix import Cleaning
from tests.engine import assemble, small_spec
from tests.plain import STREAM, TIGHT, assert_same_loss_and_gradient, logits, sharpen

pytestmark = pytest.mark.usefixtures("float64")

EPOCH_STEPS = 6


@pytest.fixture
def cleaning(float64):
    assembly = assemble(small_spec("dm"))
    settings = DivideMix(
        name="dividemix", epochs=2, warmup_epochs=1, batch=4, unlabelled_weight=25, entropy_weight=1
    )
    return Cleaning(assembly.blueprint, settings, assembly.real, STREAM)


@pytest.mark.usefixtures("images_per_pass")
def test_labels_are_refined_guessed_and_then_mixed(cleaning):
    (peer, other), real, trust = cleaning.peers, cleaning.real, np.linspace(0, 1, 48)
    peer.trust.copy_(torch.from_numpy(trust))
    stream = peer.stream / EPOCH_STEPS
    draw = stream.generator()
    labelled, unlabelled = 24 + sample(draw, 24, 4), sample(draw, 24, 4)
    x, u = (
        Augmenter("crop", flip=True)(real.inputs(np.tile(rows, 2)), stream / side).chunk(2)
        for side, rows in enumerate([labelled, unlabelled])
    )
    w, given = torch.from_numpy(trust[labelled, None]), torch.eye(3)[real.given[labelled]]
    refined = sharpen(w * given + (1 - w) * sum(logits(peer.network, view).softmax(1) for view in x) / 2)
    guessed = sharpen(sum(logits(each.network, view).softmax(1) for each in (peer, other) for view in u) / 4)
    pooled = torch.cat([*x, *u]), torch.cat([refined, refined, guessed, guessed])
    partners, beta = draw.permutation(16), draw.beta(4, 4)
    share = max(beta, 1 - beta)

    inputs, targets = peer.views(EPOCH_STEPS)
    assert_close([inputs, targets], [share * each + (1 - share) * each[partners] for each in pooled], **TIGHT)
    assert not targets.requires_grad


@pytest.mark.usefixtures("images_per_pass")
@pytest.mark.parametrize(("epochs", "weight"), [(4, 25 / 4), (20, 25)])
def test_the_unlabelled_loss_ramps_up_beside_the_labelled_one_and_the_prior(cleaning, epochs, weight):
    peer, inputs = cleaning.peers[0], cleaning.real.inputs(np.arange(16))
    targets = torch.from_numpy(STREAM.generator().dirichlet(np.ones(3), 16))
    p = logits(peer.network, inputs).softmax(1)
    plain = (
        -(targets[:8] * p[:8].log()).sum(1).mean()
        + weight * (p[8:] - targets[8:]).square().mean()
        + sum(1 / 3 * torch.log(1 / 3 / mean) for mean in p.mean(0))
    )
    assert_same_loss_and_gradient(
        peer.losses(inputs, targets, *peer.extras((1 + epochs) * EPOCH_STEPS)), plain, peer.weights
    )


def test_the_warm_up_subtracts_the_entropy(cleaning):
    peer = cleaning.peers[0]
    inputs, labels = peer.views(EPOCH_STEPS - 1)
    p = logits(peer.network, inputs).softmax(1)
    plain = F.nll_loss(p.log(), labels) + (p * p.log()).sum(1).mean()
    assert_same_loss_and_gradient(
        peer.losses(inputs, labels, *peer.extras(EPOCH_STEPS - 1)), plain, peer.weights
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_each_network_trains_on_the_others_split(cleaning):
    for index in range(2 * EPOCH_STEPS):
        cleaning.step(index)
    inputs, given = cleaning.real.take(np.arange(48))
    for peer, other in zip(cleaning.peers, reversed(cleaning.peers), strict=True):
        losses = F.cross_entropy(logits(other.network, inputs), given, reduction="none").detach().numpy()
        scaled = ((losses - losses.min()) / (losses.max() - losses.min()))[:, None]
        mixture = GaussianMixture(2, max_iter=10, tol=1e-2, reg_covar=5e-4, random_state=0).fit(scaled)
        assert_close(peer.trust.numpy(), mixture.predict_proba(scaled)[:, mixture.means_.argmin()], **TIGHT)


def test_every_image_ends_with_the_label_that_both_networks_predict_together(cleaning):
    cleaning.step(cleaning.steps - 1)  # untrained, they disagree with each other and with the given labels
    inputs = cleaning.real.inputs(np.arange(48))
    together = sum(logits(peer.network, inputs).softmax(1) for peer in cleaning.peers).argmax(1)
    assert cleaning.labels.tolist() == together.tolist() != cleaning.real.given.tolist()
