"""Checking that everything built in compiles for the card."""

import sys
import time
import traceback
from functools import partial
from itertools import cycle

import jax
import numpy as np

import jaxbandit as jb
from benchmarks.cases import BETA, TEN, OwnRCB
from benchmarks.dry_run.card import compile_for_card
from benchmarks.dry_run.chunk import compile_calls
from jaxbandit.estimate.rare import fit, ways
from jaxbandit.estimate.rare.mixture import Mixture
from jaxbandit.kernels.forms import gpu_form
from jaxbandit.mechanisms.registry import BUILT_IN
from jaxbandit.problems.outcomes import factors
from jaxbandit.runtime.jobs import make_jobs

_HORIZONS = {"rounds": 10_000, "budget": 2_000}
_NEEDED = {"ucb-bv1": {"min_cost": 0.4}, "ucb-e": {"a": 2}}


def check(words):
    """Returns a sentence about the programs that did not compile, or None if all did."""
    chosen = {name: build for name, build in programs() if not words or set(words) & set(name.split())}
    failed = []
    for name, build in chosen.items():
        began = time.perf_counter()
        try:
            build()
            print(f"{name}: {time.perf_counter() - began:.1f} s", file=sys.stderr)
        except Exception:
            traceback.print_exc()
            failed.append(name)
    if not chosen:
        return f"No program has any of these words in its name: {', '.join(words)}"
    print(f"{len(chosen) - len(failed)} of {len(chosen)} programs compile for an H100.", file=sys.stderr)
    return f"These do not: {'; '.join(failed)}" if failed else None


def programs():
    """Each program's name, and a function that compiles it. The mechanisms take the laws in turn."""
    random = np.random.default_rng(0)
    log = jb.Problem.from_samples(np.arange(10).repeat(200), *random.integers(1, 20, (2, 2000)))
    problems = {"bernoulli": TEN, "beta": BETA, "log": log}
    mechanisms = {name: make(**_NEEDED.get(name, {})) for name, make in BUILT_IN.items()}
    mechanisms |= {"allocation": jb.FixedAllocation(np.arange(1, 11)), "own-rcb": OwnRCB()}
    laws = cycle(problems)
    for name, mechanism in mechanisms.items():
        for kind in [mechanism.plans_by] if mechanism.plans_by else _HORIZONS:
            # RCB's eta plans by rounds, and its alpha does not.
            given = jb.RCB(alpha=1) if (name, kind) == ("rcb", "budget") else mechanism
            law = next(laws)
            yield f"{name} by {kind} on {law}", partial(_study, problems[law], given, kind, [_HORIZONS[kind]])
        yield f"{name} in jb.loop by {kind} on {law}", partial(_scan, problems[law], given, kind)
        if mechanism.chooses_several:
            yield f"{name} for top 3", partial(_study, TEN, mechanism, "rounds", [10_000], 3)
    yield "rcb as a sweep to long horizons", partial(_study, TEN, jb.RCB(alpha=[1, 2]), "rounds", [10**4, 10**7])
    yield "auto to a short and a long budget", partial(_study, TEN, jb.Auto(), "budget", [10**3, 10**6])
    for name, law in [("rcb", "bernoulli"), ("se", "log"), ("top-two", "bernoulli")]:
        yield f"importance for {name} on {law}", partial(_tilted, problems[law], mechanisms[name])
    yield "rcb on shared problems", partial(_shared, jb.RCB(), "rounds")
    yield "budget-ucb on shared problems", partial(_shared, jb.BudgetUCB(), "budget")
    yield "importance fit", partial(_fit, TEN)


def _study(*study):
    for job in make_jobs(*study):
        compile_calls(job)


def _shared(mechanism, kind):
    problems = (jb.catalog.random(10, seed=seed) for seed in range(16))
    first, *others = (make_jobs(problem, mechanism, kind, [_HORIZONS[kind]])[0] for problem in problems)
    compile_calls(first, others)


def _scan(problem, mechanism, kind):
    def one_trial(loop, trial):
        with gpu_form(True):
            state, pulls = jax.lax.scan(loop.step, loop.init(0, trial), length=100)
            return loop.finish(state), pulls

    loop = jax.device_get(jb.loop(problem, mechanism, **{kind: _HORIZONS[kind]}))
    compile_for_card(jax.vmap(one_trial, (None, 0)), loop, np.arange(1024))


def _first_mixture(problem):
    model = ways.ArmModel(factors(problem), problem.correct(), np.full(problem.arms, 1000.0))
    return Mixture.even(ways.likely(model)), model.parts


def _tilted(problem, mechanism):
    (job,), (mixture, parts) = make_jobs(problem, mechanism, "rounds", [10_000]), _first_mixture(problem)
    compile_calls(job.on(mixture.proposal_mixture(problem, parts)))


def _fit(problem):
    (mixture, parts), evidence = _first_mixture(problem), np.zeros((fit._FAILURES, 3, problem.arms))
    with jax.enable_x64():
        compile_for_card(fit._optimise, mixture, parts, mixture.theta, evidence, evidence[:, 0], np.float64(1))
