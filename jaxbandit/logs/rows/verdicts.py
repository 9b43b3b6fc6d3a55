"""Weighing the signs that rows are totals. They are left out when several agree, and doubted when there is one."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from jaxbandit.logs.rows.labels import Label
from jaxbandit.logs.table import Ints, Mask

# Sums up to this, such as 1 + 2 = 3, often come out right by chance.
_SMALL = 5
# An arm called Total with more rows than this, and no other sign of being totals, is taken for an arm.
_FEW_ROWS = 3


class Verdict(IntEnum):
    ORDINARY = 0
    DOUBTFUL = 1
    TOTALS = 2


class Signs(NamedTuple):
    """Each array is [suspects]: it has an entry for each row that may be totals."""

    adds_up: Mask  # It is the sum of some ordinary rows.
    covers: Mask  # It is at least such a sum, as the total of an account is when some campaigns are hidden.
    additions: Ints  # how many had to come out right, for it to add up
    at_edge: Mask  # It stands above all the ordinary rows, or below them all.
    is_hollow: Mask  # It leaves blank a column that they all fill.


class FamilySigns(NamedTuple):
    """The signs for a family of rows whose label is not a known word for totals."""

    rows: Signs
    labels: Ints  # [suspects]: the code of the cell that puts it in the family
    has_stem: bool
    mentions_total: bool
    names_the_row: bool  # whether what they share is their arm
    is_last: bool
    may_be_control: bool
    exceeds_all: bool  # whether one of them is at least the sum of all the rest
    largest: float  # the largest amount in any of them


def of_labelled(label: Label, signs: Signs, in_arm_column: bool, has_amounts: bool) -> Ints:
    """A verdict for each of the rows that have this kind of label in one column."""
    adds_up, covers, additions, at_edge, is_hollow = signs
    # One row that equals one other proves little.
    count = adds_up.astype(int) + (additions > 0) + covers + at_edge + is_hollow
    match label:
        case Label.CLEAR if in_arm_column:
            sure, doubtful = count >= 1, np.ones_like(at_edge)
        case Label.CLEAR:
            # Elsewhere it may be free text, such as a model's answer.
            sure, doubtful = (count >= 2) & (covers | is_hollow | (additions > 0)), at_edge | covers | is_hollow
        case Label.SUFFIX:
            is_subtotal = adds_up | is_hollow
            sure = is_subtotal & (is_subtotal.mean() >= 0.5)
            doubtful = np.full(len(count), sure.any() or not has_amounts)
        case Label.BARE:
            # A large arm whose many rows come last has two signs too.
            is_total = (count >= 2) & (adds_up | is_hollow | (len(count) <= _FEW_ROWS))
            sure = is_total & (is_total.mean() > 0.5)
            is_lone_arm = in_arm_column and len(count) <= _FEW_ROWS
            doubtful = np.full(len(count), is_lone_arm or sure.any() or covers.mean() > 0.9)
    # A partial total, such as one network's, is known by the others that it stands with.
    sure |= doubtful & at_edge & (sure & at_edge).any()
    return np.where(sure, Verdict.TOTALS, np.where(doubtful, Verdict.DOUBTFUL, Verdict.ORDINARY))


def of_family(signs: FamilySigns) -> Verdict:
    rows = signs.rows
    at_edge, is_hollow, additions = rows.at_edge.all(), rows.is_hollow.all(), rows.additions.sum()
    if not rows.adds_up.all():
        if not signs.has_stem:
            # An account's totals exceed the sum of the rows when some are hidden, and their label may be unknown.
            could_be_totals = signs.is_last and is_hollow and rows.covers.all()
            return Verdict.DOUBTFUL if could_be_totals else Verdict.ORDINARY
        # Of several totals under one word, such as an account's and a network's, some need not add up.
        exact = ~np.isin(signs.labels, signs.labels[~rows.adds_up])
        additions = rows.additions[exact].sum() * (at_edge or exact.mean() > 0.5)
        if additions < 2:
            # They may be an account's totals under an unknown word, or campaigns with a colon in their names.
            has_several = len(np.unique(signs.labels)) > 1
            if not (signs.is_last and signs.exceeds_all and (is_hollow or has_several)):
                return Verdict.ORDINARY
            return Verdict.TOTALS if is_hollow and has_several else Verdict.DOUBTFUL
    if additions >= (1 if is_hollow else _additions_needed(signs)):
        return Verdict.TOTALS
    is_striking = additions >= 3 or (at_edge and (additions > 1 or (additions and signs.largest > _SMALL)))
    return Verdict.DOUBTFUL if is_striking and signs.names_the_row else Verdict.ORDINARY


def _additions_needed(signs: FamilySigns) -> int:
    """How many must come out right to rule out a coincidence. Four rows of a reward and a cost make six."""
    if signs.largest <= _SMALL:
        return 7
    if signs.is_last and (signs.has_stem or signs.mentions_total):
        return 2
    if signs.may_be_control or not (signs.names_the_row or signs.has_stem or signs.mentions_total):
        return 7
    return 3 if signs.is_last else 4
