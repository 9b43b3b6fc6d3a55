"""What `read_log` was asked for, checked before any file is opened."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from jaxbandit import checks

type Names = str | Sequence[str]


@dataclass(frozen=True)
class Request:
    """The keywords of `read_log`, in its order."""

    arm: Names | None
    reward: Names
    cost: Names | None
    count: Names | None
    blank: str | None
    negative: bool | None
    drop_missing: bool
    drop_free: bool
    drop_totals: bool | None
    min_rows: int
    exclude: Names | None
    merge_alike: bool | None
    sep: str | None
    decimal: str | None
    encoding: str | None
    sheet: str | None

    def __post_init__(self) -> None:
        vars(self)["min_rows"] = checks.whole("min_rows", self.min_rows, 1, checks.MAX_LOG_ROWS)
        rewards = self.amounts["reward"]
        if bool(self.arm_columns) == (len(rewards) > 1):
            raise ValueError(
                "give arm (--arm) and one reward column; or, for a table with a column for each arm, "
                "several reward columns (--reward) and no arm"
            )
        if len(set(rewards)) < len(rewards):
            raise ValueError(f"the reward columns name the arms, so none may be given twice, as in {rewards}")
        for role, columns in self.amounts.items():
            if len(columns) not in (1, len(rewards)):
                raise ValueError(f"give one {role} column, or one for each reward column, not {len(columns)}")
        if self.blank not in (None, "zero"):
            raise ValueError(f"blank may only be 'zero', not {self.blank!r}; drop_missing=True leaves such rows out")
        if self.decimal not in (None, ".", ",") or len(self.sep or ",") != 1 or self.sep in ('"', "\n", "\r"):
            raise ValueError(
                f"decimal must be '.' or ',', and sep one character, not {self.decimal!r} and {self.sep!r}"
            )
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise ValueError(f"unknown encoding {self.encoding!r}; try utf-8, cp1252 or utf-16") from None

    @cached_property
    def arm_columns(self) -> list[str]:
        """Empty if there is a column for each arm."""
        return names_in("arm", self.arm)

    @cached_property
    def amounts(self) -> dict[str, list[str]]:
        """For the "reward", and any "cost" and "count": its column, or one for each arm."""
        given = {"reward": self.reward, "cost": self.cost, "count": self.count}
        return {role: names_in(role, name) for role, name in given.items() if name is not None or role == "reward"}

    @cached_property
    def excluded(self) -> set[str]:
        return set(map(str, self.exclude)) if checks.is_list(self.exclude) else set(names_in("", self.exclude))

    @property
    def columns(self) -> list[str]:
        return [*self.arm_columns, *(name for names in self.amounts.values() for name in names)]


def names_in(option: str, given: object) -> list[str]:
    """None, one name or several, as a list."""
    return [] if given is None else [str(name) for name in checks.as_list(option, given)]
