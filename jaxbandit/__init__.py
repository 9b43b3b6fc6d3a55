"""Fast Monte Carlo for bandits whose arms pay a random reward and charge a random cost."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxbandit import theory as theory
    from jaxbandit.engine.simulate import simulate as simulate
    from jaxbandit.engine.tile import Runs as Runs
    from jaxbandit.estimate.error import error_probability as error_probability
    from jaxbandit.mechanisms.base import IndexMechanism as IndexMechanism
    from jaxbandit.mechanisms.base import Mechanism as Mechanism
    from jaxbandit.mechanisms.elimination import SuccessiveElimination as SuccessiveElimination
    from jaxbandit.mechanisms.rcb import RCB as RCB
    from jaxbandit.mechanisms.stats import Stats as Stats
    from jaxbandit.mechanisms.uniform import Uniform as Uniform
    from jaxbandit.problems import catalog as catalog
    from jaxbandit.problems.laws import Bernoulli as Bernoulli
    from jaxbandit.problems.laws import Beta as Beta
    from jaxbandit.problems.laws import Constant as Constant
    from jaxbandit.problems.laws import Discrete as Discrete
    from jaxbandit.problems.problem import Problem as Problem
    from jaxbandit.results.result import Result as Result

# Names load on first use, so that `jaxbandit --help` does not wait for JAX.
_MODULES = {"catalog": "problems.catalog", "theory": "theory"}
_NAMES = {
    "engine.simulate": ["simulate"],
    "engine.tile": ["Runs"],
    "estimate.error": ["error_probability"],
    "mechanisms.base": ["IndexMechanism", "Mechanism"],
    "mechanisms.elimination": ["SuccessiveElimination"],
    "mechanisms.rcb": ["RCB"],
    "mechanisms.stats": ["Stats"],
    "mechanisms.uniform": ["Uniform"],
    "problems.laws": ["Bernoulli", "Beta", "Constant", "Discrete"],
    "problems.problem": ["Problem"],
    "results.result": ["Result"],
}
_HOMES = _MODULES | {name: home for home, names in _NAMES.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = import_module(f"{__name__}.{_HOMES[name]}")
    return module if name in _MODULES else getattr(module, name)


def __dir__() -> list[str]:
    return __all__
