"""What a mechanism may declare about its step, and for how long a subclass inherits the declaration."""

from enum import Enum, auto


class Structure(Enum):
    """The shape of a step, which may let a driver make its pulls with less work."""

    PLAIN = auto()
    """No pull can be skipped. Unlike a step with no declaration, it chooses by its samples and does not stop early."""

    LOCAL_INDEX = auto()
    """It pulls the largest index, which reads one arm's statistics alone."""

    RISING_INDEX = auto()
    """It pulls the largest index, which reads one arm's statistics and t, and never falls as t grows."""

    EPOCHS = auto()
    """It follows a local index that it tunes anew at rounds fixed beforehand: a `RetunedMechanism`."""

    SCHEDULE = auto()
    """It pulls sets of arms for lengths fixed beforehand: a `ScheduledMechanism`."""

    RATIONS = auto()
    """Under a budget, it pulls sets of arms until each has spent a share fixed beforehand: a `RationedMechanism`."""

    BATCHES = auto()
    """It chooses an arm for a batch of pulls: a `BatchedMechanism`."""

    SWEEPS = auto()
    """Until the trial is sure, round t pulls arm t mod K."""

    TURNS = auto()
    """Under a budget, it takes turns and may then stay with one arm: a `TurnTakingMechanism`."""

    REJECTION = auto()
    """It repeats its `attempt` method until that gives an arm."""


# Each declaration, with the methods whose behaviour it describes.
_DESCRIBES = {
    "step_structure": {"step", "attempt", "after_pull", "is_tested"},
    "tests_itself": {"step", "is_tested"},
    "keeps_batch": {"init"},
    "eliminates": {"schedule", "init", "is_active", "end_phase"},
    "skips_empty_phases": {"end_phase"},
    "rations": {"schedule", "init", "is_active", "end_phase", "step", "after_pull", "recommend", "recommend_top"},
    "ranks_by_sums": {"is_active", "end_phase", "recommend", "recommend_top"},
    "is_blind": {"step", "is_active", "end_phase"},
    "may_divide_roughly": {"index"},
    "is_unit_free": {"init", "init_arm", "step", "index"},
    "draws_from_posterior": {"step"},
    "cautious_index": {"step", "attempt", "observe_arm"},
}


def still_holds(mechanism: object, declaration: str) -> bool:
    """Whether the declaration was made for the methods that this mechanism has.

    A class that replaces such a method does not inherit what was declared of the old one, just as a class that
    defines `__eq__` does not inherit `__hash__`. It may make the declaration again.
    """
    for cls in type(mechanism).__mro__:
        if declaration in vars(cls):
            return True
        if not _DESCRIBES[declaration].isdisjoint(vars(cls)):
            return False
    return False


def declares(mechanism: object, flag: str) -> bool:
    """Whether a yes-or-no declaration is true, and still holds."""
    return still_holds(mechanism, flag) and getattr(mechanism, flag)
