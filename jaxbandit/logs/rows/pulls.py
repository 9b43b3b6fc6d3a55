"""Judging one table's rows: which are pulls, which are left out, and which are wrong."""

from dataclasses import dataclass, field
from functools import reduce
from operator import and_, or_

import numpy as np
import pandas as pd

from jaxbandit.logs import names
from jaxbandit.logs.numbers.columns import Numbers
from jaxbandit.logs.numbers.marks import Mark, decimal_mark
from jaxbandit.logs.request import Request
from jaxbandit.logs.rows import footers
from jaxbandit.logs.rows.misfits import refuse_misfits
from jaxbandit.logs.rows.sums import SumCheck
from jaxbandit.logs.rows.totals import Totals
from jaxbandit.logs.rows.verdicts import Verdict
from jaxbandit.logs.table import Column, Mask, Table
from jaxbandit.logs.tables.sources import open_table

_AS_ZERO = 'if it means 0, set blank="zero" (--blank zero)'
_DROP = "to leave such rows out, set drop_missing=True (--drop-missing)"
_FILL = "if it stands for the name above, as in a pivot table, fill that down in the file"
# A note names this many of the rows that it counts, so that it stays on one line.
_PLACES_NAMED = 3


@dataclass
class Reader:
    """Reads a log's sources one after another, and remembers what they must agree on and what to tell the user."""

    request: Request
    notes: list[str] = field(default_factory=list)
    units: dict[str, str] = field(default_factory=dict)  # each column's currency or per cent sign
    names: set[str] = field(default_factory=set)  # the arm of every row, left out or not

    def pulls(self, source: object) -> pd.DataFrame:
        """The columns arm, reward, and any cost and count, with NaN for what is missing."""
        request = self.request
        table = open_table(source, request, self.notes)
        arms = [table.column(name) for name in request.arm_columns]
        numbers = self._numbers(table)
        if arms:
            arm = names.arm_names(table, arms)
            self.names.update(arm.dropna().unique())
            self.notes += names.rounding_notes(arms)
        else:
            arm = pd.Series([""] * len(table), dtype=object)
            self.names.update(request.amounts["reward"])
        excluded = arm.isin(request.excluded).to_numpy()
        is_data = ~self._not_data(table, arms, arm, list(numbers.values()), excluded) | excluded
        refuse_misfits(table, arms, checked := is_data & ~excluded)
        for column in arms:
            unnamed = checked & ~column.each(names.name_in, bool) & (not request.drop_missing)
            table.refuse(unnamed, column, f"is missing a value; {_FILL}; or, {_DROP}")
        frames = []
        for number, reward in enumerate(request.amounts["reward"]):
            own = {role: numbers[columns[number % len(columns)]] for role, columns in request.amounts.items()}
            values = self._values(table, own, checked & (bool(arms) or reward not in request.excluded))
            frames.append(pd.DataFrame({"arm": arm if arms else arm + reward} | values, copy=False)[is_data])
        return pd.concat(frames)

    def _numbers(self, table: Table) -> dict[str, Numbers]:
        used = {name: table.column(name) for columns in self.request.amounts.values() for name in columns}
        mark = Mark(self.request.decimal) if self.request.decimal else decimal_mark(table, list(used.values()))
        if mark.reason:
            self.notes.append(f"took {mark.decimal!r} for the decimal mark, since {mark.reason}; decimal= overrides it")
        return {name: Numbers.of(column, mark) for name, column in used.items()}

    def _not_data(
        self, table: Table, arms: list[Column], arm: pd.Series, numbers: list[Numbers], excluded: Mask
    ) -> Mask:
        """The rows of totals, the remarks under the table, and repeats of its header."""
        used, unread = [one.column for one in numbers], [np.isnan(one.values) for one in numbers]
        has_number, complete = ~reduce(and_, unread), ~reduce(or_, unread) & arm.notna().to_numpy()
        headers = footers.repeated_headers(table, arms + used, ~has_number)
        has_arm = arm.isin(arm[complete].unique()).to_numpy() if arms else has_number
        remarks = footers.footers(table, has_arm, has_number, complete if complete.any() else has_number) & ~headers
        # The total of a column of percentages is their mean, so those cannot be added up.
        amounts = np.array([one.values for one in numbers])[[not one.is_rate for one in numbers]]
        amounts[~np.isfinite(amounts)] = 0
        keys = [column for column in table.columns if column not in used]
        totals = np.zeros(len(table), bool)
        if self.request.drop_totals is not False:
            finder = Totals(table, arms, SumCheck(amounts, keys))
            verdicts = finder.verdicts(remarks | headers)
            totals = verdicts != Verdict.ORDINARY
            if self.request.drop_totals is None:
                _refuse_doubtful(table, (verdicts == Verdict.DOUBTFUL) & ~excluded)
                if finder.counts_twice(totals, ~(totals | remarks | headers | excluded)):
                    raise ValueError(
                        f"{table.where(totals.argmax())}: the other rows add up to a multiple of these totals, so some "
                        "are subtotals; save a pivot table in tabular form, or if none is, set drop_totals=True"
                    )
        for rows, what in ((totals, "of totals"), (remarks, "of footer"), (headers, "with the header again")):
            self._note_left_out(table, rows & ~excluded, what)
        return totals | remarks | headers

    def _note_left_out(self, table: Table, rows: Mask, what: str) -> None:
        if count := rows.sum():
            places = ", ".join(map(str, table.places[rows][:_PLACES_NAMED])) + ", ..." * bool(count > _PLACES_NAMED)
            unit = table.unit + "s" * bool(count > 1)
            self.notes.append(f"left out {_counted(rows, 'row')} {what} ({table.title}, {unit} {places})")

    def _check_negatives(self, table: Table, numbers: Numbers, checked: Mask, role: str) -> None:
        column, allowed, is_negative = numbers.column, self.request.negative, checked & (numbers.values < 0)
        if role != "reward":
            table.refuse(is_negative, column, f"holds the negative value {{}}, but a {role} must be at least 0")
        elif allowed is None and is_negative.any():
            if numbers.could_be_coded(checked):
                coded = "holds the negative value {}, which could be a code for a missing value; if it is, blank it"
                table.refuse(is_negative, column, f"{coded}, and if it is a loss, set negative=True (--negative)")
            self.notes.append(
                f"kept {_counted(is_negative, 'negative reward')} of column {column.name!r} "
                f"(the first: {table.where(is_negative.argmax())}); negative=False refuses them"
            )
        elif not allowed:
            table.refuse(is_negative, column, "holds the negative value {}, which negative=False rules out")

    def _values(self, table: Table, own: dict[str, Numbers], checked: Mask) -> dict[str, np.ndarray]:
        """One arm column's values for each role, with its blanks dealt with as was asked."""
        request, values = self.request, {}
        for role, numbers in own.items():
            numbers.check(table, checked, self.units)
            what = "number of successes" if role == "reward" and "count" in own else role
            self._check_negatives(table, numbers, checked, what)
            blank, values[role] = checked & numbers.missing, numbers.values
            if request.blank == "zero" and blank.any():
                values[role] = np.where(blank, 0, numbers.values)
                self.notes.append(f"read {_counted(blank, 'blank cell')} of column {numbers.column.name!r} as 0")
            elif not request.drop_missing:
                # Leaving out a pull that paid nothing would hide what it cost, and so flatter its arm.
                advice = f"{_AS_ZERO}, which keeps what the row cost; or, {_DROP}"
                advice = advice if role == "reward" else f"{_DROP}; or, {_AS_ZERO}"
                table.refuse(blank, numbers.column, f"is missing a value; {advice}")
        if "count" in own:
            _check_counts(table, own, values, checked)
            if (values["reward"][checked] % 1 > 0).any():
                self.notes.append(f"read column {own['reward'].column.name!r} as numbers of successes, not as rates")
        return values


def _refuse_doubtful(table: Table, doubtful: Mask) -> None:
    if doubtful.any():
        row = doubtful.argmax()
        cells = ", ".join(filter(None, (column.text(row) for column in table.columns)))
        raise ValueError(
            f"{table.where(row)}: {cells[:80]!r} could be a row of totals or an ordinary row; say which with "
            "drop_totals=True or False (--drop-totals, --no-drop-totals)"
        )


def _counted(marked: Mask, noun: str) -> str:
    return f"{marked.sum():,} {noun}" + "s" * bool(marked.sum() != 1)


def _check_counts(table: Table, own: dict[str, Numbers], values: dict[str, np.ndarray], checked: Mask) -> None:
    successes, count = values["reward"], values["count"]
    table.refuse(checked & (count % 1 > 0), own["count"].column, "holds {}, but a count must be a whole number")
    table.refuse(checked & (successes > count), own["reward"].column, "holds {}, which is more than the row's count")
    # Advertising platforms share a conversion between clicks, so a fraction alone does not show a rate.
    if own["reward"].is_rate or not (successes[checked] > 1).any():
        rate = "holds {}, which looks like a rate; with count, the reward is the number of successes"
        table.refuse(checked & (successes % 1 > 0), own["reward"].column, rate)
