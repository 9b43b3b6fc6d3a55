"""How many trials to run, and where."""

from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from os import PathLike

import jax

from jaxbandit import checks
from jaxbandit.runtime.devices import cores, is_gpu, local_devices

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
    workers: int
    progress: bool | None
    devices: list[jax.Device]
    batch: int | None  # a chunk size for runs of many lengths, which then all share one compiled shape
    executor: Executor | None = None
    checkpoint: str | PathLike[str] | None = None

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
    ) -> "Settings":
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
        devices = local_devices()
        if workers is None:
            # Two threads keep an accelerator busy: one tallies while the other waits for it.
            workers = max(cores(), len(devices)) if devices[0].platform == "cpu" else 2 * len(devices)
        return Settings(
            trials,
            checks.whole("seed", seed, 0, checks.MAX_SEED),
            precision,
            None if chunk_size is None else checks.whole("chunk_size", chunk_size, 1, checks.MAX_TRIALS),
            checks.whole("workers", workers, 1, 1024 if executor is None else 10**6),
            None if progress is None else bool(progress),
            devices,
            batch=None if precision is None else BATCH,
            executor=executor,
            checkpoint=checkpoint,
        )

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
