"""Whether two of a log's sources hold the same rows, as Monday's and Tuesday's exports of a whole test would.

Separate days also have equal rows, wherever the values are few. So only rows that occur once in their source are
compared. By chance, such a row has exactly one match in the other source less than half of the time.
"""

from collections.abc import Sequence
from itertools import pairwise

lazy import pandas as pd

ADVICE = "give only the latest export, or exports of separate days; if the rows do differ, join them in one file"
# Late conversions change some of the rows between two exports, so this share of them is enough.
_SHARED = 0.75
# An arm's first two matches may be its only two values. The arms need this many beyond those, between them.
_BY_CHANCE, _LEAST_MATCHES = 2, 5


def overlap_notes(sources: Sequence[pd.DataFrame]) -> list[str]:
    """Each source is compared with the next larger one, so that a year of daily files stays quick."""
    by_size = sorted(range(len(sources)), key=lambda place: len(sources[place]))
    for pair in pairwise(by_size):
        smaller, larger = (sources[place].dropna().drop_duplicates(keep=False) for place in pair)
        shared = smaller.merge(larger)
        telling = (shared.arm.value_counts() - _BY_CHANCE).clip(lower=0).sum()
        if telling >= _LEAST_MATCHES and len(shared) >= _SHARED * len(smaller):
            files = f"files {min(pair) + 1} and {max(pair) + 1} of the log"
            return [f"{files} seem to hold the same rows, which would then count twice; {ADVICE}"]
    return []
