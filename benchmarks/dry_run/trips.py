"""Measuring how often the loops of a program go round, and which branches it takes.

While a program is traced, each loop and conditional gets a name, which the compiled program keeps. The name comes
from the calls that led to it, so it is the same in a narrow tile on the CPU as in a wide one on the card.
"""

import inspect
import re
import threading
import zlib
from collections import Counter
from contextlib import contextmanager
from unittest import mock

import jax
from jax import lax

_ENTERED = "entered"


class Trips:
    def __init__(self):
        self.counts, self.lock = Counter(), threading.Lock()

    def mean(self, op_name, part):
        """How often a loop's body (part 0), or the branch of this number, ran for each time that it was reached."""
        found = re.search(r"(site_\w+)\)*/(while|cond)$", op_name)
        if not found or not self.counts[found[1], _ENTERED]:
            raise LookupError(f"the trips of {op_name} are not known to XLA, and were not measured")
        return self.counts[found[1], part] / self.counts[found[1], _ENTERED]

    def note(self, site, part):
        """Make the traced program count each time that it comes here."""

        def add_one():
            with self.lock:
                self.counts[site, part] += 1

        jax.debug.callback(add_one)


def named(function, trips=None):
    """`function` with its loops and conditionals named. Given `trips`, running it also counts them there."""

    def traced(*arguments, **options):
        with _patched(inspect.currentframe(), trips.note if trips else lambda site, part: None):
            return function(*arguments, **options)

    traced.__signature__ = inspect.signature(function)
    return traced


@contextmanager
def _patched(outermost, note):
    usual, seen = {name: getattr(lax, name) for name in ("while_loop", "fori_loop", "cond", "switch")}, Counter()

    @contextmanager
    def site(*parts):
        """Yields the parts, each of which now notes its number when it runs."""
        place = _place(outermost)
        seen[place] += 1
        name = f"site_{place}_{seen[place]}"

        def noted(number, part):
            return lambda *arguments: (note(name, number), part(*arguments))[1]

        note(name, _ENTERED)
        with jax.named_scope(name):
            yield [noted(*both) for both in enumerate(parts)]

    def while_loop(more, body, start):
        with site(body) as (body,):
            return usual["while_loop"](more, body, start)

    def fori_loop(low, high, body, start, **options):
        with site(body) as (body,):
            return usual["fori_loop"](low, high, body, start, **options)

    def cond(test, if_true, if_false, *operands):
        with site(if_false, if_true) as (if_false, if_true):
            return usual["cond"](test, if_true, if_false, *operands)

    def switch(index, branches, *operands):
        with site(*branches) as branches:
            return usual["switch"](index, branches, *operands)

    # A trace that JAX has kept from before would have other names, or none.
    jax.clear_caches()
    try:
        with mock.patch.multiple(lax, while_loop=while_loop, fori_loop=fori_loop, cond=cond, switch=switch):
            yield
    finally:
        jax.clear_caches()


def _place(outermost):
    """The file and line of the program's latest call, and a digest of those that led to it."""
    frame, calls = inspect.currentframe(), []
    while frame is not outermost:
        module = frame.f_globals.get("__name__", "")
        if module not in (__name__, "contextlib") and not module.startswith("jax."):
            calls.append((module.rpartition(".")[2], frame.f_lineno, frame.f_lasti))
        frame = frame.f_back
    return f"{calls[0][0]}_{calls[0][1]}_{zlib.crc32(repr(calls).encode()):x}"
