"""Fitting the work to the machine."""

from typing import Any

import jax

from jaxbandit.drivers.merge import Merge
from jaxbandit.runtime.jobs import Job

# Few widths, so few compilations; and no large power of two, where the rows of [K, T] would share cache sets.
_WIDTHS = [16, 32, 56, 64, 96, *sorted(step * 2**j + 32 for j in range(5, 17) for step in (4, 5, 6, 7))]
_LONG_ON_A_CPU = 3e8  # in `Job.work`'s units


def local_devices() -> list[Any]:
    """Those that `jax.default_device` names, or else all of the default back end's."""
    chosen = jax.default_device.value
    return [chosen] if isinstance(chosen, jax.Device) else jax.local_devices(backend=chosen)


def cores() -> int:
    """Those that this process may use, within its affinity and a container's CPU quota."""
    import loky  # Importing it patches multiprocessing, which importing jaxbandit must not do.

    return loky.cpu_count()


def widest_tile(job: Job, platform: str) -> int:
    """On a CPU a tile's state should stay in cache. On an accelerator each kernel should have plenty to do."""
    values = len(job.points)
    if platform == "cpu":
        fewest = 160 if isinstance(job.driver, Merge) else 96  # A merge touches one arm at a time.
        lanes = min(2048 if values == 1 else 4096, max(fewest, 2**17 // job.problem.arms))
        most = min(max(lanes // values, 56), 2**21 // job.outputs)
    else:
        most = min(2**18 // values, 2**25 // job.outputs)
    return min(_WIDTHS, key=lambda width: abs(width - most))


def tiling(job: Job, platform: str, trials: int) -> tuple[int, int]:
    """The number and width of tiles that hold `trials` with little to spare."""
    widest = widest_tile(job, platform)
    fits = ((-(-trials // width), width) for width in _WIDTHS if width <= widest)
    # Each tile has a fixed cost, about that of 32 trials on a CPU.
    return min(fits, key=lambda fit: fit[0] * (fit[1] + (32 if platform == "cpu" else widest)))


def must_listen(job: Job, platform: str, trials: int) -> bool:
    """Whether so many trials in one call would outlast the patience of someone who has pressed Ctrl-C."""
    return job.work * trials > _LONG_ON_A_CPU * (1 if platform == "cpu" else 50)
