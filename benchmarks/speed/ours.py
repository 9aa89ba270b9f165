"""A case as a long job runs it."""

from collections.abc import Iterator
from itertools import count

import torch

from benchmarks.jobs import unshared_host
from benchmarks.speed.cases import Case
from decoct.estimate import Seconds
from decoct.plan import Arithmetic
from decoct.settings.recipes import Recipe
from decoct_core.assemble import Assembly
from decoct_core.loop import Driver
from decoct_core.networks.fusion import fastest_on, least
from decoct_core.randomness import Stream
from decoct_core.training import TensorExamples, Trainer


def steps(case: Case, device: torch.device, most: Arithmetic) -> Iterator[object]:
    plan = case.plan().model_copy(update={"arithmetic": least(fastest_on(device), most)})
    with unshared_host() as (host, _):
        (assembly := Assembly(plan, case.data(), Driver(host, "speed", Seconds()), device)).relabel()
        if case.what == "training":
            examples = TensorExamples(*assembly.real.batch(Stream(0), case.classes * case.ipc))
            network = assembly.blueprint.build(Stream(0))
            step = Trainer(network, Recipe(), examples, Stream(0), assembly.real_loss).step
        else:
            step = assembly.method().step
    indices = count()
    while assembly.learner and not assembly.learner.sortings:
        step(next(indices))
    yield from map(step, indices)
