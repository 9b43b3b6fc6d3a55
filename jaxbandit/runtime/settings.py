"""How many trials to run, and where."""

from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike

import jax

from jaxbandit import checks
from jaxbandit.runtime.bundles import mean_lanes
from jaxbandit.runtime.devices import FEWEST_GPU_LANES, Placement, cores, is_gpu
from jaxbandit.runtime.jobs import Job

# Pilots and searches number their trials from here, so that what is reported comes from fresh ones.
SPARE_TRIALS = checks.MAX_TRIALS
BATCH = 1024
# Trials that all agree have shown nothing of their spread yet. Such a row goes on until it does, or until its
# interval, which is then all allowance for unseen trials, is this many times narrower than was asked.
_WARY = 100


@dataclass(frozen=True)
class Settings:
    trials: int  # the cap, if there is a precision
    seed: int
    precision: float | None
    chunk_size: int | None
    asked_workers: int | None
    progress: bool | None
    placement: Placement
    batch: int | None  # a chunk size for runs of many lengths, which then all share one compiled shape
    executor: Executor | None = None
    checkpoint: str | PathLike[str] | None = None
    always_pauses: bool = False  # Runs to short horizons and to long ones then share one program.

    @staticmethod
    def checked(
        trials: object,
        seed: object,
        chunk_size: object = None,
        workers: object = None,
        progress: bool | None = None,
        precision: object = None,
        max_trials: object = None,
        executor: object = None,
        checkpoint: str | PathLike[str] | None = None,
        device: object = None,
    ) -> Settings:
        if not isinstance(executor, Executor | None):
            raise TypeError(f"executor must be an Executor, such as Dask's client.get_executor(), not {executor!r}")
        if checkpoint is not None and precision is not None:
            raise ValueError("a checkpoint needs a number of trials, not a precision; ask for more trials to go on")
        if precision is None:
            if max_trials is not None:
                raise ValueError("max_trials is the cap for precision; without precision, give trials")
            trials = checks.whole("trials", 10_000 if trials is None else trials, 1, checks.MAX_TRIALS)
        else:
            if trials is not None:
                raise ValueError("give trials or precision, not both; max_trials caps a run to a precision")
            precision = checks.share("precision", precision, "0.05")
            trials = checks.whole("max_trials", 10**7 if max_trials is None else max_trials, 1, checks.MAX_TRIALS)
        if executor is not None and isinstance(device, jax.Device):
            raise TypeError(f"an executor's workers have their own devices; give 'cpu' or 'gpu', not {device!r}")
        placement = Placement.checked(device)
        if executor is None and placement.asked_for != "auto":
            placement.devices()  # A device that is not there is refused at once.
        return Settings(
            trials,
            checks.whole("seed", seed, 0, checks.MAX_SEED),
            precision,
            None if chunk_size is None else checks.whole("chunk_size", chunk_size, 1, checks.MAX_TRIALS),
            None if workers is None else checks.whole("workers", workers, 1, 1024 if executor is None else 10**6),
            None if progress is None else bool(progress),
            placement,
            batch=None if precision is None else BATCH,
            executor=executor,
            checkpoint=checkpoint,
        )

    def fitted_to(self, jobs: list[Job]) -> Settings:
        """Unless a device was asked for, a study that is too narrow to gain from a card runs on the CPU."""
        may_use_gpu = self.placement.asked_for == "auto" and (self.executor is not None or self.on_gpu)
        if not may_use_gpu or self.trials >= FEWEST_GPU_LANES or mean_lanes(jobs, self.trials) >= FEWEST_GPU_LANES:
            return self
        return replace(self, placement=self.placement._replace(is_narrow=True))

    @cached_property
    def devices(self) -> list[jax.Device]:
        return self.placement.devices()

    @cached_property
    def workers(self) -> int:
        if self.asked_workers is not None:
            return self.asked_workers
        if self.executor is not None:
            return cores()
        # Two threads keep a card busy: one tallies while the other waits for it.
        return 2 * len(self.devices) if self.on_gpu else max(cores(), len(self.devices))

    @property
    def on_gpu(self) -> bool:
        return is_gpu(self.devices[0])

    def batches(self) -> Iterator[range]:
        """All the trials at once, or for a precision, batches that each add half as many again."""
        done = 0
        while done < self.trials:
            size = self.trials if self.precision is None else 2 * BATCH * max(1, done // (4 * BATCH))
            yield range(done, done := min(done + size, self.trials))

    def judged(self, figures: dict[str, float], measure: str) -> dict[str, float]:
        """The figures, with whether they have the precision if one was asked for."""
        if self.precision is None:
            return figures
        wanted = self.precision * figures[measure] / (_WARY if figures["stderr"] == 0 else 1)
        return figures | {"reached": bool((figures["high"] - figures["low"]) / 2 <= wanted)}
