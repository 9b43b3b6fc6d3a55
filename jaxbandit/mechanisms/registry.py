"""The built-in mechanisms, by their names on the command line."""

from jaxbandit.mechanisms.accepts_rejects import SuccessiveAcceptsRejects
from jaxbandit.mechanisms.adaptive_rcb import AdaptiveRCB
from jaxbandit.mechanisms.auto import Auto
from jaxbandit.mechanisms.base import Mechanism
from jaxbandit.mechanisms.elimination import SuccessiveElimination
from jaxbandit.mechanisms.greedy import BGreedy, EpsilonFirst
from jaxbandit.mechanisms.halving import SequentialHalving
from jaxbandit.mechanisms.kube import KUBE, FractionalKUBE
from jaxbandit.mechanisms.omega_ucb import OmegaUCB
from jaxbandit.mechanisms.ratio_ucb import RatioUCB
from jaxbandit.mechanisms.rcb import RCB
from jaxbandit.mechanisms.thompson import BudgetedThompson
from jaxbandit.mechanisms.top_two import TopTwo
from jaxbandit.mechanisms.ucb import CUCB, IUCB, MUCB, BudgetUCB
from jaxbandit.mechanisms.ucb_bv import UCBBV1, UCBBV2
from jaxbandit.mechanisms.ucb_sc import UCBSC
from jaxbandit.mechanisms.uniform import Uniform

BUILT_IN: dict[str, type[Mechanism]] = {
    "uniform": Uniform,
    "se": SuccessiveElimination,
    "rcb": RCB,
    "halving": SequentialHalving,
    "sar": SuccessiveAcceptsRejects,
    "adaptive-rcb": AdaptiveRCB,
    "top-two": TopTwo,
    "auto": Auto,
    "i-ucb": IUCB,
    "c-ucb": CUCB,
    "m-ucb": MUCB,
    "b-greedy": BGreedy,
    "budget-ucb": BudgetUCB,
    "bts": BudgetedThompson,
    "kube": KUBE,
    "fractional-kube": FractionalKUBE,
    "epsilon-first": EpsilonFirst,
    "ucb-bv1": UCBBV1,
    "ucb-bv2": UCBBV2,
    "ucb-sc": UCBSC,
    "omega-ucb": OmegaUCB,
    "ratio-ucb": RatioUCB,
}
