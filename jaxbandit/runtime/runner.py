"""Calling a job's compiled program, so that no call is too long for someone who has pressed Ctrl-C."""

import time
from typing import NamedTuple

import jax
import numpy as np

from jaxbandit.compiling import compiled
from jaxbandit.runtime import programs
from jaxbandit.runtime.jobs import Job
from jaxbandit.runtime.programs import Program, TileState
from jaxbandit.runtime.tiling import cost_of_a_call, lanes_of, least_fuel, tiling
from jaxbandit.scan.runs import Runs

_SECONDS_A_CALL = 0.3
# The first call gets this share of the usual fuel, in case the machine is slow.
_FIRST_SHARE = 1 / 16
# From one call to the next the fuel grows at most by this factor, and never passes this many times the usual.
_GROWTH = 4


class Called(NamedTuple):
    runs: Runs | None  # if the trials have ended: on the device, as `TiledRuns` describes
    paused: TileState | None  # if they have not
    cost: float  # of this call, for one trial at all the values


class Runner:
    """Runs chunks of up to `trials` trials on one device. Threads may share it.

    For a bundle, `trials` counts those of all its problems, and `job` is its costliest.
    """

    def __init__(self, job: Job, program: Program, device: jax.Device, seed: int, trials: int, pauses: bool) -> None:
        self.job, self.program, self.seed = job, jax.device_put(program, device), np.uint32(seed)
        self.device, self.pauses, self.is_x64 = device, pauses, jax.enable_x64.value
        platform, on_gpu = device.platform, program.on_gpu
        tiles, width = tiling(job, on_gpu, trials)
        if pauses:
            self.start = compiled(programs.start, program, platform, tiles=tiles, width=width)
            self.resume = compiled(programs.resume, program, platform, donate="tile_state", tiles=tiles, width=width)
        else:
            self.run_whole = compiled(programs.run_whole, program, platform, tiles=tiles, width=width)
        self.usual_fuel = cost_of_a_call(on_gpu) / (tiles * lanes_of(width * len(job.points), on_gpu))
        # Nothing is known of the speed of a user's code, so that starts from one step a call.
        self.least_fuel = least_fuel(job) if job.is_built_in else job.problem.arms
        self.fuel = max(self.usual_fuel * _FIRST_SHARE if job.is_built_in else 0, self.least_fuel)

    def call(self, first: int, paused: TileState | None) -> Called:
        """Work on the chunk that begins with the trial `first`, from where it was `paused` if it was."""
        inputs = self.program, self.seed, np.array(divmod(first, 2**32), np.uint32)
        # The caller's setting may be local to its thread.
        with jax.enable_x64(self.is_x64):
            if not self.pauses:
                return Called(self.run_whole(*inputs), None, self.job.estimated_cost)
            fuel, began = np.float32(self.fuel), time.perf_counter()
            tile_state = self.start(*inputs) if paused is None else jax.device_put(paused, self.device)
            tile_state, left = self.resume(*inputs, tile_state, fuel)
        burnt = float(fuel) - float(left)
        cost, seconds = burnt * len(self.job.points), time.perf_counter() - began
        if float(left) <= 0:
            self._pace(float(fuel), burnt / seconds)
            return Called(None, tile_state, cost)
        return Called(tile_state.runs, None, cost)

    def _pace(self, fuel: float, burnt_a_second: float) -> None:
        # The fuel at most halves, since a call that compiled says little about the next.
        paced = np.clip(burnt_a_second * _SECONDS_A_CALL, fuel / 2, _GROWTH * fuel)
        self.fuel = max(self.least_fuel, min(paced, _GROWTH * self.usual_fuel))
