"""Planning the chunks: which jobs share them, how many trials each has, and whether it runs in calls that pause."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import jax
import numpy as np

from jaxbandit.runtime.bundles import Bundle, shape_of, table_bytes
from jaxbandit.runtime.devices import FEWEST_GPU_LANES
from jaxbandit.runtime.jobs import Job
from jaxbandit.runtime.runner import Runner
from jaxbandit.runtime.settings import Settings
from jaxbandit.runtime.tiling import NARROWEST_TILE, must_pause, widest_tile
from jaxbandit.runtime.workers.ledger import Ledger

# Output values in one chunk, whatever `chunk_size` says: on a CPU, and on a GPU.
_MAX_OUTPUTS = 2**24, 2**26
# Bytes of sampling tables in one bundle: on a CPU, and on a GPU.
_MAX_TABLES = 2**25, 2**28
# In the drivers' units: a tile so quick that the call is much of its cost. A chunk then has this many tiles.
_QUICK, _MOST_TILES = 5e6, 16
# Sharing compiles another program, which is worth it once a problem fills at most one part in this many of a chunk.
_PARTS = 4
# All of a tile's lanes wait for the slowest. On a CPU they are not free, so problems may differ in cost only this much.
_DEARER = 8
# The numbers of problems that a bundle's tables may have room for. Each compiles a program, so they are far apart.
_ROOMS = [4**power for power in range(2, 12)]

Group = list[Job]
"""Jobs on one problem that run one after another on each chunk, so that their trials can be paired."""


class Machine(NamedTuple):
    on_gpu: bool
    shares: int  # how many chunks it works on at once: its threads, or its cards


class Team(NamedTuple):
    """P groups that share their chunks. Unless trials are few, P is 1."""

    groups: list[int]  # [P]: their numbers in the ledger
    bundles: list[Bundle]  # one for each job of a group
    spans: list[range]  # the trials that are still to be run
    size: int  # the trials of each group in a chunk
    lanes: int  # the trials of all the groups that a chunk has room for
    on_gpu: bool
    pausing: frozenset[type] = frozenset()  # the classes of mechanism that run in calls which pause

    @property
    def estimated_cost(self) -> float:
        """Of one trial of every group."""
        return len(self.groups) * sum(bundle.costliest.estimated_cost for bundle in self.bundles)

    def pieces(self, size: int) -> Iterator[range]:
        """Its trials, this many at a time."""
        return (range(first, min(first + size, span.stop)) for span in self.spans for first in span[::size])

    def runners(self, seed: int, devices: list[jax.Device]) -> list[list[Runner]]:
        """For each device, a runner of each bundle."""
        programs = [(bundle.costliest, bundle.program(self.size)) for bundle in self.bundles]
        return [
            [
                Runner(job, program, device, seed, self.lanes, job.mechanism_class in self.pausing)
                for job, program in programs
            ]
            for device in devices
        ]


def plan_teams(groups: list[Group], trials: range, ledger: Ledger, settings: Settings, machine: Machine) -> list[Team]:
    """A choice that changes what is compiled is made for all the jobs of a class together."""
    on_gpu = machine.on_gpu
    groups = [[job.planned_for(on_gpu) for job in group] for group in groups]
    jobs = [job for group in groups for job in group]
    slow = {job.mechanism_class for job in jobs if job.estimated_cost * widest_tile(job, on_gpu) > _QUICK}
    alike: dict[Hashable, list[int]] = defaultdict(list)
    most = [
        _most_lanes(group, settings, on_gpu, slow.isdisjoint(job.mechanism_class for job in group)) for group in groups
    ]
    for number, group in enumerate(groups):
        if spans := tuple(ledger.missing(number, trials)):
            may_share = len(groups) > 1 and _PARTS * len(trials) <= most[number]
            alike[(*map(shape_of, group), spans) if may_share else number].append(number)

    teams: list[Team] = []
    for numbers in alike.values():
        plan = _Plan(len(trials), ledger.missing(numbers[0], trials), most[numbers[0]], settings, machine)
        for members in _by_cost({number: groups[number] for number in numbers}, math.inf if on_gpu else _DEARER):
            # With fewer problems than this, the workers have one each anyway.
            is_shared = len(members) >= 2 * plan.shares(members)
            teams += plan.together(members) if is_shared else [plan.alone(*member) for member in members.items()]
    costliest = [(bundle.costliest, team.lanes) for team in teams for bundle in team.bundles]
    pausing = frozenset(
        job.mechanism_class for job, lanes in costliest if settings.always_pauses or must_pause(job, on_gpu, lanes)
    )
    # Teams on the same problems go one after another, while those problems' tables are still kept.
    return sorted((team._replace(pausing=pausing) for team in teams), key=lambda team: min(team.groups))


def _most_lanes(group: Group, settings: Settings, on_gpu: bool, is_quick: bool) -> int:
    """The most trials in one of its chunks."""
    room = _MAX_OUTPUTS[on_gpu] // max(job.outputs for job in group)
    widest = max(widest_tile(job, on_gpu) for job in group)
    if settings.chunk_size is not None:
        return min(settings.chunk_size, room, _MOST_TILES * widest)
    most = min(widest * (_MOST_TILES if is_quick else 1), room)
    if settings.batch is None:
        return most
    batches = 64 if on_gpu else 4 if group[0].driver.draws_sums_at_once else 1
    return min(most, settings.batch * batches)


def _by_cost(groups: dict[int, Group], dearer: float) -> list[dict[int, Group]]:
    """The numbered groups, cheapest first, in runs of which none costs over `dearer` times its first."""
    costs = {number: sum(job.estimated_cost for job in group) for number, group in groups.items()}
    runs, limit = list[dict[int, Group]](), -math.inf
    for number in sorted(groups, key=costs.__getitem__):
        if costs[number] > limit:
            runs.append({})
            limit = dearer * costs[number]
        runs[-1][number] = groups[number]
    return runs


class _Plan(NamedTuple):
    """For groups of one shape, by their numbers."""

    trials: int
    spans: list[range]
    most_lanes: int
    settings: Settings
    machine: Machine

    def shares(self, groups: dict[int, Group]) -> int:
        """Into how many equal parts to cut their work. A further thread or card must have enough to do."""
        lanes = self.trials * sum(max(len(job.points) for job in group) for group in groups.values())
        fewest = FEWEST_GPU_LANES if self.machine.on_gpu else NARROWEST_TILE
        return min(self.machine.shares, max(1, lanes // fewest))

    def alone(self, number: int, group: Group) -> Team:
        if self.settings.chunk_size is not None:
            size = min(self.most_lanes, self.settings.trials)
        elif self.settings.batch is not None:
            size = self.most_lanes
        else:
            size = _even(self.trials, self.most_lanes, self.shares({number: group}))
        return Team([number], [Bundle([job]) for job in group], self.spans, size, size, self.machine.on_gpu)

    def together(self, groups: dict[int, Group]) -> Iterator[Team]:
        numbers = list(groups)
        fitting = max(1, _MAX_TABLES[self.machine.on_gpu] // table_bytes(groups[numbers[0]][0]))
        count = _even(len(numbers), min(self.most_lanes // self.trials, fitting), self.shares(groups))
        room = min(next(room for room in _ROOMS if room >= count), fitting)
        lanes = count * self.trials if self.settings.batch is None else self.most_lanes
        for part in np.array_split(numbers, math.ceil(len(numbers) / count)):
            bundles = [Bundle(list(jobs), room) for jobs in zip(*(groups[number] for number in part), strict=True)]
            yield Team(part.tolist(), bundles, self.spans, self.trials, lanes, self.machine.on_gpu)


def _even(total: int, most: int, shares: int) -> int:
    """The size of the pieces to cut `total` into. Few must be equal, or some workers would sit idle at the end."""
    if total >= 8 * shares * most:
        return most
    return math.ceil(total / (shares * math.ceil(total / (shares * most))))
