"""Time every case of the grid against NumPy, and rank them with the worst first. Fail if an estimate disagrees.

Both sides do the same job. Where that would take NumPy long, it runs some batches and its time is scaled up.
"""

import math
import re
import subprocess
import sys
import time
from unittest import mock

import jax
import numpy as np

import jaxbandit as jb
from benchmarks import numpy_baselines, numpy_budgeted, numpy_rationed, numpy_stopping
from benchmarks.grid_cases import grid
from benchmarks.report import compile_afresh, heading, options
from jaxbandit.mechanisms.rationed import RationedMechanism
from jaxbandit.results.text import aligned
from jaxbandit.runtime.workers import chunks

_JOB_SECONDS, _SAMPLE_SECONDS = 3, 0.3
_DELTA = 0.05
_SWEEP = np.geomspace(1, 256, 200)


def timed(function):
    start = time.perf_counter()
    return function(), time.perf_counter() - start


def with_numpy(case, mechanism, rounds, trials):
    """Seconds a trial, and each sampled trial's regret, rounds until it is sure, or share of the best ratio lost."""
    # A batch should stay in cache, but be wide enough to hide the interpreter.
    batch = min(
        trials, 8192, 2**16 // case.arms * (1 if case.feature == "regret" or case.spec in ("auto", "top-two") else 4)
    )
    batch = min(batch, 4096 // case.arms) if case.spec == "bts" and case.law != "plain-gaussian" else batch
    values, seconds = [], 0
    while seconds < _SAMPLE_SECONDS:
        start, seed = time.perf_counter(), len(values)
        if case.feature == "regret":
            values.append(numpy_budgeted.regrets(case.problem, mechanism, case.budget, batch, seed)[0])
        elif case.feature == "delta":
            values.append(numpy_stopping.rounds_used(case.problem, mechanism, _DELTA, rounds, batch, seed))
        elif case.feature == "budget" and isinstance(mechanism, RationedMechanism):
            values.append(
                case.problem.losses[numpy_rationed.choices(case.problem, mechanism, case.budget, batch, seed)]
            )
        else:
            by_rounds, budget = (None, case.budget) if case.feature == "budget" else (rounds, None)
            named = numpy_baselines.choices(case.problem, mechanism, by_rounds, batch, seed, budget)
            values.append(case.problem.losses[named])
        seconds += time.perf_counter() - start
    return seconds / (batch * len(values)), np.concatenate(values)


def with_jaxbandit(case, trials):
    """The mean and the standard deviation of what `with_numpy` samples; None where no one row stands for the job."""
    problem, mechanism, settings = case.problem, case.mechanism, {"trials": trials, "progress": False}
    match case.feature:
        case "regret":
            horizon = {"rounds": case.rounds} if case.law.startswith("plain") else {"budget": case.budget}
            (record,) = jb.regret(problem, mechanism, **horizon, **settings).records
            return record["regret"], record["stderr"] * math.sqrt(trials)
        case "error" | "budget":
            horizon = {"rounds": case.rounds} if case.feature == "error" else {"budget": case.budget}
            (shares,) = jb.error_probability(problem, mechanism, **horizon, **settings).choices
            return (mean := shares @ problem.losses), math.sqrt(shares @ (problem.losses - mean) ** 2)
        case "delta":
            (record,) = jb.error_probability(problem, mechanism, delta=_DELTA, rounds=case.rounds, **settings).records
            return record["mean_rounds"], 0
        case "simulate":
            losses = problem.losses[
                jax.device_get(jb.simulate(problem, mechanism, rounds=case.rounds, trials=trials)).choice
            ]
            return losses.mean(), losses.std()
        case "sweep":
            jb.error_probability(problem, jb.RCB(eta=_SWEEP), rounds=case.rounds, **settings)
        case "importance":
            jb.error_probability(problem, mechanism, rounds=case.rounds, method="importance", **settings)
        case "tune":
            jb.tune(problem, mechanism, over="eta", rounds=case.rounds, progress=False)
        case "plan":
            # Auto's trials are dear, and at the default precision its search can take half a minute.
            precision = 0.05 if case.spec == "auto" else 0.02
            jb.rounds_needed(problem, mechanism, error=0.05, tolerance=0.02, precision=precision, progress=False)
        case "cli":
            means = (",".join(map(str, law.mean)) for law in (problem.reward, problem.cost))
            line = "error --reward-means {} --cost-means {} -m {} --rounds {} --trials {}"
            arguments = line.format(*means, case.spec, case.rounds, trials).split()
            subprocess.run([sys.executable, "-m", "jaxbandit", *arguments], check=True, capture_output=True)


def trials_by_horizon(run):
    """What a search simulates. NumPy is charged for those trials alone, and for none of the fitting or weighing."""
    counts, real = {}, chunks.plan_teams

    def spy(groups, trials, *more):
        for job in (job for group in groups for job in group):
            counts[job.horizons[-1]] = counts.get(job.horizons[-1], 0) + len(trials) * len(job.points)
        return real(groups, trials, *more)

    with mock.patch.object(chunks, "plan_teams", spy):
        run()
    return counts


def measure(case):
    each, sample = with_numpy(
        case, case.mechanism, case.rounds, (case.trials or 10**6) * (len(_SWEEP) if case.feature == "sweep" else 1)
    )
    trials = case.trials or int(float(f"{np.clip(_JOB_SECONDS / each, 100, 10**6):.1g}"))
    jax.clear_caches()
    counts, first = timed(lambda: trials_by_horizon(lambda: with_jaxbandit(case, trials)))
    runs = [timed(lambda: with_jaxbandit(case, trials))]
    runs += [timed(lambda: with_jaxbandit(case, trials))] if runs[0][1] < 0.5 else []
    found, seconds = min(runs, key=lambda run: run[1])
    theirs = sum(
        count
        * (
            each
            if rounds == case.rounds or case.feature in ("regret", "budget")
            else with_numpy(case, case.mechanism, rounds, count)[0]
        )
        for rounds, count in (counts or {case.rounds: trials}).items()
    )
    agrees = None
    if found is not None:
        stderr = max(found[1], sample.std()) * math.sqrt(1 / trials + 1 / len(sample))
        agrees = bool(abs(found[0] - sample.mean()) <= 4 * stderr + 1e-6 * found[0])
    return {
        "case": case.name,
        "trials": sum(counts.values()) or trials,
        "NumPy s": round(theirs, 2),
        "jaxbandit s": round(seconds, 3),
        "ratio": round(theirs / seconds, 1),
        "compile s": None if case.feature == "cli" else round(first - seconds, 1),
        "agrees": agrees,
    }


def main(patterns, seed):
    cases = [case for case in grid(seed) if any(re.search(pattern, case.name) for pattern in patterns or [""])]
    if not cases:
        sys.exit(f"No case matches; their names are like {grid(seed)[0].name}")
    records = []
    for case in cases:
        records.append(measure(case))
        print(*records[-1].values(), file=sys.stderr, flush=True)
    print(heading(seed))
    print(aligned(sorted(records, key=lambda record: record["ratio"]), len(records)))
    if wrong := [record["case"] for record in records if record["agrees"] is False]:
        sys.exit(f"More than 4 standard errors from NumPy: {', '.join(wrong)}")


if __name__ == "__main__":
    given = options(__doc__, "regular expressions for the names, such as rcb/log; by default, all")
    compile_afresh()
    main(given.cases, given.seed)
