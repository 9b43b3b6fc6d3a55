"""The built-in mechanisms, by their names on the command line."""

from jaxbandit.mechanisms.base import Mechanism
from jaxbandit.mechanisms.elimination import SuccessiveElimination
from jaxbandit.mechanisms.rcb import RCB
from jaxbandit.mechanisms.uniform import Uniform

BUILT_IN: dict[str, type[Mechanism]] = {"uniform": Uniform, "se": SuccessiveElimination, "rcb": RCB}
