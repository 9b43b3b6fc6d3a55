"""The built-in mechanisms, by their names on the command line."""

from jaxbandit.mechanisms.base import Mechanism
from jaxbandit.mechanisms.elimination import SuccessiveElimination
from jaxbandit.mechanisms.greedy import BGreedy, EpsilonFirst
from jaxbandit.mechanisms.kube import KUBE, FractionalKUBE
from jaxbandit.mechanisms.omega_ucb import OmegaUCB
from jaxbandit.mechanisms.rcb import RCB
from jaxbandit.mechanisms.thompson import BudgetedThompson
from jaxbandit.mechanisms.ucb import CUCB, IUCB, MUCB, BudgetUCB
from jaxbandit.mechanisms.ucb_bv import UCBBV1, UCBBV2
from jaxbandit.mechanisms.ucb_sc import UCBSC
from jaxbandit.mechanisms.uniform import Uniform

BUILT_IN: dict[str, type[Mechanism]] = {
    "uniform": Uniform,
    "se": SuccessiveElimination,
    "rcb": RCB,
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
}
