"""A user's script for `studies` to time: m-UCB on many problems of 10 arms, for 20,000 rounds.

`python -m benchmarks.many_problems PROBLEMS TRIALS CALLS SEED` prints the seconds of its last call.
"""

import sys
import time

import jaxbandit as jb
from benchmarks import random_problems


def seconds_of_a_call(count, trials, seed):
    problems = {str(i): random_problems.bernoulli("close", 10, seed, i) for i in range(count)}
    start = time.perf_counter()
    result = jb.regret(problems, jb.MUCB(), rounds=20_000, trials=trials, progress=False)
    assert len(result.records) == count
    return time.perf_counter() - start


if __name__ == "__main__":
    count, trials, calls, seed = map(int, sys.argv[1:])
    print([seconds_of_a_call(count, trials, seed) for _ in range(calls)][-1])
