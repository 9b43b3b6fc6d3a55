"""The names of a real experiment's arms, which are strings or integers as the user gave them."""

import difflib
from collections import Counter
from collections.abc import Mapping, Set
from numbers import Integral, Real
from typing import cast

import numpy as np

from jaxbandit import checks
from jaxbandit.problems.laws import Integers

type Name = str | int

# A message lists the arms if there are at most this many.
_MOST_LISTED = 12


class Arms:
    def __init__(self, given: object) -> None:
        if isinstance(given, Integral) and not isinstance(given, bool):
            given = range(checks.whole("arms", given, 2, checks.MAX_ARMS))
        # A set's order changes between runs of Python, and with it what a seed gives.
        if not checks.is_list(given) or isinstance(given, Set | bytes):
            raise TypeError(f"arms must be a list of names, such as ['a', 'b'], or their number, not {given!r}")
        self.names = tuple(map(_checked_name, given))
        checks.whole("the number of arms", len(self.names), 2, checks.MAX_ARMS)
        name, count = Counter(self.names).most_common(1)[0]
        if count > 1:
            raise ValueError(f"{count} arms are named {name!r}; give each arm its own name")
        self._numbers: dict[object, int] = {name: number for number, name in enumerate(self.names)}

    def __len__(self) -> int:
        return len(self.names)

    def numbers(self, names: list[object]) -> Integers:
        """[N]. A whole float stands for its integer, since a row of a table of numbers holds nothing else."""
        if not all(issubclass(kind, str | Real) and kind is not bool for kind in set(map(type, names))):
            names = [one if isinstance(one, float) else _checked_name(one) for one in names]
        try:
            return np.fromiter(map(self._numbers.__getitem__, names), np.int64, len(names))
        except KeyError as error:
            raise ValueError(self._unknown(error.args[0])) from None

    def by_number(self, by_name: object) -> dict[int, object]:
        """From a dict or a Series."""
        items = list(cast(Mapping[object, object], by_name).items())
        numbers = self.numbers([name for name, _ in items]).tolist()
        if len(set(numbers)) < len(numbers):
            raise ValueError(f"arm {self.names[Counter(numbers).most_common(1)[0][0]]!r} is listed more than once")
        return {number: value for number, (_, value) in zip(numbers, items, strict=True)}

    def _unknown(self, name: object) -> str:
        name = name.item() if isinstance(name, np.generic) else name
        by_text = {str(one): one for one in self.names}
        if near := difflib.get_close_matches(str(name), by_text, n=1):
            return f"unknown arm {name!r}. Did you mean {by_text[near[0]]!r}?"
        listed = ", ".join(map(repr, self.names[:_MOST_LISTED])) + ", ..." * (len(self) > _MOST_LISTED)
        return f"unknown arm {name!r}; the agent's arms are {listed}"


def _checked_name(given: object) -> Name:
    name = np.asarray(given).item() if getattr(given, "shape", None) == () else given
    if isinstance(name, bool) or not isinstance(name, str | int):
        raise TypeError(f"an arm's name must be a string or an integer, not {given!r}")
    return name
