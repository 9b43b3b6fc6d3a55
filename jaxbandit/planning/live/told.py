"""From what the user passes to `tell`, to checked rows of numbers."""

from collections.abc import Set
from decimal import Decimal
from numbers import Real

import numpy as np

from jaxbandit import checks
from jaxbandit.planning.live.arms import Arms
from jaxbandit.planning.live.laws import Stated
from jaxbandit.planning.live.ledger import COST, Results
from jaxbandit.problems.laws import Floats, Integers


def checked_results(
    arms: Arms, stated: tuple[Stated, Stated], arm: object, reward: object, cost: object, times: object
) -> Results:
    """Arrays are matched by position, and a single value stands for every row. Rows of no pulls are left out."""
    given = {"arm": arm, "reward": reward, "cost": cost, "times": times}
    columns = {name: _column(name, value) for name, value in given.items() if name != "cost" or cost is not None}
    lengths = {name: len(column) for name, column in columns.items() if column.ndim}
    if len(set(lengths.values())) > 1:
        found = ", ".join(f"{name} has {length:,}" for name, length in lengths.items())
        raise ValueError(f"the arrays must have one entry for each pull, but {found}")
    rows = max(lengths.values(), default=1)
    numbers = np.broadcast_to(arms.numbers(columns.pop("arm").ravel().tolist()), rows)
    values = {name: np.broadcast_to(_floats(name, column), rows) for name, column in columns.items()}
    if cost is None:
        known = stated[COST].known
        values["cost"] = np.ones(rows) if known is None else known[numbers]
    sides = zip(stated, (values["reward"], values["cost"]), strict=True)
    checked = np.array([one.checked_values(column, numbers, arms) for one, column in sides])
    counts = _counts("times", values["times"])
    return Results(numbers[counts > 0], checked[:, counts > 0], counts[counts > 0])


def checked_pending(arms: Arms, pending: object) -> Integers:
    """[K]: the pulls that are under way, from a list of their arms, or from a dict or a Series of counts by arm."""
    if hasattr(pending, "keys"):
        if getattr(pending, "name", None) == "spend":
            raise ValueError("pending counts pulls, but this is a split of money; give the pulls that it buys by arm")
        by_number = arms.by_number(pending)
        listed = _column("pending", [by_number.get(number, 0) for number in range(len(arms))])
        return _counts("pending", _floats("a count of pending pulls", listed))
    names = [] if pending is None else _column("pending", pending).ravel().tolist()
    return np.bincount(arms.numbers(names), minlength=len(arms))


def _column(name: str, given: object) -> np.ndarray:
    """An array with one axis, or with none for a single value."""
    if hasattr(given, "__array__"):
        if isinstance(given, np.ma.MaskedArray) and np.ma.is_masked(given):
            # A masked entry is a missing one, whatever number lies under the mask.
            given = np.ma.filled(given.astype(object), np.nan)
        column = np.asarray(given)
    elif checks.is_list(given) and not isinstance(given, Set | bytes):
        # NumPy would turn every entry into text if one of them were.
        column = np.fromiter(given, object)
    else:
        column = np.fromiter([given], object).reshape(())
    if column.ndim > 1:
        raise ValueError(f"{name} must be one value or a flat array, but its shape is {column.shape}")
    return column


def _floats(name: str, column: np.ndarray) -> Floats:
    if column.dtype.kind not in "biuf":
        entries = column.ravel().tolist()
        odd = {kind for kind in set(map(type, entries)) if not issubclass(kind, Real | Decimal | np.bool_)}
        if odd or column.dtype.kind != "O":
            # This takes a JAX scalar, and names any other entry.
            entries = [checks.real(name, one) if type(one) in odd else one for one in entries]
            if column.dtype.kind != "O" and entries:
                raise TypeError(f"{name} must hold numbers, not {column.dtype}")
            column = np.reshape(np.array(entries, object), column.shape)
    try:
        return column.astype(np.float64)
    except OverflowError:
        raise ValueError(f"{name} holds a number that is too large to compute with") from None


def _counts(name: str, values: Floats) -> Integers:
    is_count = (values >= 0) & (values <= checks.MAX_ROUNDS) & (values == np.round(values))
    if not is_count.all():
        raise ValueError(
            f"{name} counts pulls, so it must hold whole numbers from 0 to {checks.MAX_ROUNDS:,}, "
            f"not {values[is_count.argmin()]:g}"
        )
    return values.astype(np.int64)
