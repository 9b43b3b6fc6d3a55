"""Pickles in which each problem is only named by its digest, since a log may have millions of rows.

A problem then travels apart, and only to a worker that does not have it yet.
"""

import hashlib
import io
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple
from weakref import WeakValueDictionary

import cloudpickle

from jaxbandit.problems.problem import Problem

# On a worker. A problem stays for as long as the worker keeps a team that runs on it.
_received: WeakValueDictionary[str, Problem] = WeakValueDictionary()


class MissingProblem(Exception):
    """The worker must be sent the problems."""


class Packed(NamedTuple):
    pickled: bytes
    problems: dict[str, Problem]  # by their digests


class Packer:
    """On the client."""

    def __init__(self) -> None:
        self.digests: dict[Problem, str] = {}

    def pack(self, value: object) -> Packed:
        """`value` may hold classes from a notebook or a script, which must travel by value."""
        file, problems, digests = io.BytesIO(), dict[str, Problem](), self.digests

        class Pickler(cloudpickle.Pickler):
            def persistent_id(self, part: object) -> str | None:
                if not isinstance(part, Problem):
                    return None
                if part not in digests:
                    digests[part] = hashlib.sha256(cloudpickle.dumps(part)).hexdigest()
                problems[digests[part]] = part
                return digests[part]

        Pickler(file).dump(value)
        return Packed(file.getvalue(), problems)


@contextmanager
def received(problems: dict[str, bytes]) -> Iterator[None]:
    """On a worker: a context in which `unpack` finds these pickled problems too."""
    held = [_received.setdefault(digest, pickle.loads(pickled)) for digest, pickled in problems.items()]
    yield
    held.clear()


def unpack(pickled: bytes) -> object:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, digest: str) -> Problem:
            if (problem := _received.get(digest)) is None:
                raise MissingProblem(digest)
            return problem

    return Unpickler(io.BytesIO(pickled)).load()
