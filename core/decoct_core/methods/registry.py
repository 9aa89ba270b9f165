"""Which method each kind of settings stands for."""

from decoct.settings.methods.base import MethodSettings
from decoct.settings.methods.frepo import Frepo
from decoct.settings.methods.gradients import AccDd, Dc, Dcc
from decoct.settings.methods.means import Auto, Dm, Idm
from decoct.settings.methods.selection import Coreset, RandomSelection
from decoct.settings.methods.sre2l import Sre2l
from decoct.settings.methods.unrolled import Datm, Dd, Mtt
from decoct_core.methods.acc_dd import PerturbedGradientMatching
from decoct_core.methods.auto import BlendMatching
from decoct_core.methods.datm import DifficultyAlignedMatching
from decoct_core.methods.dc import GradientMatching
from decoct_core.methods.dcc import ContrastiveGradientMatching
from decoct_core.methods.dd import DatasetDistillation
from decoct_core.methods.dm import DistributionMatching
from decoct_core.methods.frepo import FeatureRegression
from decoct_core.methods.idm import ImprovedDistributionMatching
from decoct_core.methods.mtt import TrajectoryMatching
from decoct_core.methods.seams import MethodClass
from decoct_core.methods.selection import CoresetSelection, Random
from decoct_core.methods.sre2l import Recovery

REGISTRY: dict[type[MethodSettings], MethodClass] = {
    AccDd: PerturbedGradientMatching,
    Auto: BlendMatching,
    Coreset: CoresetSelection,
    Datm: DifficultyAlignedMatching,
    Dc: GradientMatching,
    Dcc: ContrastiveGradientMatching,
    Dd: DatasetDistillation,
    Dm: DistributionMatching,
    Frepo: FeatureRegression,
    Idm: ImprovedDistributionMatching,
    Mtt: TrajectoryMatching,
    RandomSelection: Random,
    Sre2l: Recovery,
}
