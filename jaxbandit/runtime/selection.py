"""The one place that chooses a driver, from what a mechanism declares and what tracing it shows."""

from jaxbandit import checks
from jaxbandit.drivers.base import Driver, Setup
from jaxbandit.drivers.batches.by_budget import BudgetBatches
from jaxbandit.drivers.batches.by_rounds import Batches
from jaxbandit.drivers.epochs import Epochs
from jaxbandit.drivers.merge import Merge
from jaxbandit.drivers.phases import Phases
from jaxbandit.drivers.rations.driver import Rationing
from jaxbandit.drivers.scan import Retries, Scan
from jaxbandit.drivers.streaks import Streaks
from jaxbandit.drivers.turns import Turns
from jaxbandit.drivers.until_sure.sweeps import Sweeps
from jaxbandit.mechanisms.structure import Structure


def check_driver(driver: str) -> str:
    return checks.look_up("driver", driver, {"auto": "auto", "scan": "scan"})


def driver_for(setup: Setup, asked_for: str) -> type[Driver]:
    if asked_for == "scan":
        return Scan
    if setup.structure is Structure.REJECTION:
        return Retries
    # The other drivers make many pulls without showing each to the mechanism or to the stopping rule.
    if setup.behaviour.observes or setup.stoppings[0].reads_stats:
        return Scan
    if setup.structure is Structure.BATCHES:
        return BudgetBatches if setup.rounds[0] is None else Batches
    if setup.stoppings[0].sureness is not None:
        return Sweeps if setup.structure is Structure.SWEEPS else Scan
    match setup.structure:
        case Structure.LOCAL_INDEX if setup.rounds[0] is not None and not setup.behaviour.strays:
            return Merge
        case Structure.LOCAL_INDEX | Structure.RISING_INDEX:
            return Streaks
        case Structure.EPOCHS:
            return Epochs
        case Structure.SCHEDULE:
            return Phases
        case Structure.RATIONS:
            return Rationing
        case Structure.TURNS:
            return Turns
    return Scan
