"""The measures that can be asked for by name."""

from jaxbandit.estimate.measures.base import Measure
from jaxbandit.estimate.measures.errors import Errors
from jaxbandit.estimate.measures.regret import Regret

MEASURES: dict[str, type[Measure]] = {
    Errors.name: Errors,
    Regret.name: Regret,
}
