"""Fast Monte Carlo for bandits whose arms pay a random reward and charge a random cost."""

import typing as _typing

from jaxbandit.version import __version__ as __version__

# The public names load on first use, so that `--help` does not wait for JAX.
lazy from jaxbandit import field_names as _field_names
lazy from jaxbandit import testing as testing
lazy from jaxbandit import theory as theory
lazy from jaxbandit.estimate.error import error_probability as error_probability
lazy from jaxbandit.estimate.merging.load import load as load
lazy from jaxbandit.estimate.merging.merge import merge as merge
lazy from jaxbandit.estimate.regret import regret as regret
lazy from jaxbandit.kernels import choose as choose
lazy from jaxbandit.kernels.bits import Bits as Bits
lazy from jaxbandit.logs.read import read_log as read_log
lazy from jaxbandit.mechanisms.base import Mechanism as Mechanism
lazy from jaxbandit.mechanisms.best_arm.accepts_rejects import SuccessiveAcceptsRejects as SuccessiveAcceptsRejects
lazy from jaxbandit.mechanisms.best_arm.adaptive_rcb import AdaptiveRCB as AdaptiveRCB
lazy from jaxbandit.mechanisms.best_arm.allocation import FixedAllocation as FixedAllocation
lazy from jaxbandit.mechanisms.best_arm.auto import Auto as Auto
lazy from jaxbandit.mechanisms.best_arm.elimination import SuccessiveElimination as SuccessiveElimination
lazy from jaxbandit.mechanisms.best_arm.halving import SequentialHalving as SequentialHalving
lazy from jaxbandit.mechanisms.best_arm.rcb import RCB as RCB
lazy from jaxbandit.mechanisms.best_arm.top_two import TopTwo as TopTwo
lazy from jaxbandit.mechanisms.best_arm.ucb_e import UCBE as UCBE
lazy from jaxbandit.mechanisms.best_arm.uniform import Uniform as Uniform
lazy from jaxbandit.mechanisms.budgeted.greedy import BGreedy as BGreedy
lazy from jaxbandit.mechanisms.budgeted.greedy import EpsilonFirst as EpsilonFirst
lazy from jaxbandit.mechanisms.budgeted.kl_ucb import KLUCB as KLUCB
lazy from jaxbandit.mechanisms.budgeted.kube import KUBE as KUBE
lazy from jaxbandit.mechanisms.budgeted.kube import FractionalKUBE as FractionalKUBE
lazy from jaxbandit.mechanisms.budgeted.omega_ucb import OmegaUCB as OmegaUCB
lazy from jaxbandit.mechanisms.budgeted.ratio_ucb import RatioUCB as RatioUCB
lazy from jaxbandit.mechanisms.budgeted.thompson import BudgetedThompson as BudgetedThompson
lazy from jaxbandit.mechanisms.budgeted.ucb import CUCB as CUCB
lazy from jaxbandit.mechanisms.budgeted.ucb import IUCB as IUCB
lazy from jaxbandit.mechanisms.budgeted.ucb import MUCB as MUCB
lazy from jaxbandit.mechanisms.budgeted.ucb import BudgetUCB as BudgetUCB
lazy from jaxbandit.mechanisms.budgeted.ucb1 import UCB1 as UCB1
lazy from jaxbandit.mechanisms.budgeted.ucb_bv import UCBBV1 as UCBBV1
lazy from jaxbandit.mechanisms.budgeted.ucb_bv import UCBBV2 as UCBBV2
lazy from jaxbandit.mechanisms.budgeted.ucb_sc import UCBSC as UCBSC
lazy from jaxbandit.mechanisms.index import IndexMechanism as IndexMechanism
lazy from jaxbandit.mechanisms.stats import Stats as Stats
lazy from jaxbandit.mechanisms.stats import Task as Task
lazy from jaxbandit.planning.advice.advice import advise as advise
lazy from jaxbandit.planning.live.agent import Agent as Agent
lazy from jaxbandit.planning.needed import budget_needed as budget_needed
lazy from jaxbandit.planning.needed import rounds_needed as rounds_needed
lazy from jaxbandit.planning.plot import plot_needed as plot_needed
lazy from jaxbandit.planning.tune import tune as tune
lazy from jaxbandit.problems import catalog as catalog
lazy from jaxbandit.problems.laws import Bernoulli as Bernoulli
lazy from jaxbandit.problems.laws import BernoulliPair as BernoulliPair
lazy from jaxbandit.problems.laws import Beta as Beta
lazy from jaxbandit.problems.laws import Constant as Constant
lazy from jaxbandit.problems.laws import Discrete as Discrete
lazy from jaxbandit.problems.laws import Gaussian as Gaussian
lazy from jaxbandit.problems.problem import Problem as Problem
lazy from jaxbandit.results.plots.trace import plot_trace as plot_trace
lazy from jaxbandit.results.result import Result as Result
lazy from jaxbandit.runtime.simulate import simulate as simulate
lazy from jaxbandit.scan.runs import Runs as Runs
lazy from jaxbandit.scan.trace import trace as trace
lazy from jaxbandit.scan.trial import loop as loop

__all__ = sorted(name for name in dir() if not name.startswith("_") and name != "version")

# A type checker that saw this would accept every misspelt name.
if not _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> _typing.NoReturn:
        """An unknown name that the field gives to one of our mechanisms leads to ours."""
        # Python asks here for a submodule before importing it, and those begin in lower case.
        cls = _field_names.class_known_as(name) if name[:1].isupper() else None
        hint = "" if cls is None else f". {_field_names.pointer(cls, f'jb.{cls}')}"
        raise AttributeError(f"module 'jaxbandit' has no attribute {name!r}{hint}")
