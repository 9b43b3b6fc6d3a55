"""Time whole studies from a cold process, as a user waits for them, against `import jax` in the same run.

Each study starts with an empty cache folder of its own. A short one is timed several times, and the best counts.
"""

import os
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

import numpy as np

from benchmarks import random_problems
from benchmarks.report import heading, options, peak_megabytes
from jaxbandit.results.text import aligned

_REPEATS = 3
_CACHE_SETTINGS = "JAX_ENABLE_COMPILATION_CACHE", "JAX_COMPILATION_CACHE_DIR"


class Timing(NamedTuple):
    seconds: float
    megabytes: int
    output: str


def in_turn(*commands):
    """Run Python with each list of arguments. They share a cache folder, which is empty at first."""
    inherited = {name: value for name, value in os.environ.items() if name not in _CACHE_SETTINGS}
    with tempfile.TemporaryDirectory() as cache:
        return [_timed([sys.executable, *map(str, one)], inherited | {"XDG_CACHE_HOME": cache}) for one in commands]


def _timed(command, environment):
    start = time.perf_counter()
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as run:
        output = run.stdout.read()
        # Unlike `run.wait`, this gives the peak memory of that one process.
        _, status, usage = os.wait4(run.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed:\n{output}")
    return Timing(time.perf_counter() - start, peak_megabytes(usage), output)


def small_error(rng):
    reward, cost = (",".join(map(str, means)) for means in random_problems.means("close", 10, rng))
    return f"-m jaxbandit error --reward-means {reward} --cost-means {cost} --rounds 1000 --trials 1000".split()


def plan_on_a_log(rng):
    # The ratios are fixed, since a near tie would make the search as long as chance likes.
    cost = rng.uniform(0.2, 0.8, 5)
    rows = random_problems.log_rows(cost * rng.permutation([0.7, 0.8, 0.9, 1, 1.15]), cost, 7500, rng)
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "log.csv")
        np.savetxt(path, np.transpose(rows), "arm %d,%d,%.4f", header="arm,reward,cost", comments="")
        columns = [f"--{name}={name}" for name in ("arm", "reward", "cost")]
        return in_turn(["-m", "jaxbandit", "plan", "--log", path, *columns])[0]


def many_problems(count, trials, seed, calls=1):
    return in_turn(["-m", "benchmarks.many_problems", count, trials, calls, seed])[0]


def second_call(count, trials, seed):
    """Only the call is timed. Its `Problem` objects are new, so nothing that was worked out for the first is kept."""
    whole = many_problems(count, trials, seed, calls=2)
    return whole._replace(seconds=float(whole.output.split()[-1]))


def small_studies(seed):
    rng, imports, errors = np.random.default_rng(seed), [], []
    for _ in range(_REPEATS):
        imports += in_turn(["-c", "import jax"])
        errors.append(in_turn(small_error(rng), small_error(rng)))
    first, again = map(min, zip(*errors, strict=True))
    return {
        "import jax": min(imports),
        "error": first,
        "error, again": again,
        "plan": plan_on_a_log(np.random.default_rng(seed)),
        "1 x 600, second call": second_call(1, 600, seed),
        "300 x 2, second call": second_call(300, 2, seed),
    }


def main(seed):
    timings = small_studies(seed)
    timings |= {f"{n} x {trials}": many_problems(n, trials, seed) for n, trials in [(1, 600), (300, 2), (10_000, 1)]}

    def over(other, name):
        return f"{timings[name].seconds / timings[other].seconds:.2f}"

    records = [
        {
            "study": name,
            "seconds": round(timing.seconds, 2),
            "over import jax": over("import jax", name),
            "over 1 x 600": over(name.replace("300 x 2", "1 x 600"), name) if name.startswith("300") else None,
            # Linux counts a process's peak from that of its parent, which has loaded more than JAX.
            "peak MB": None if name == "import jax" else timing.megabytes,
        }
        for name, timing in timings.items()
    ]
    print(heading(seed))
    print(aligned(records))
    print("N x M is m-UCB on N problems, with M trials of each.")


if __name__ == "__main__":
    main(options(__doc__).seed)
