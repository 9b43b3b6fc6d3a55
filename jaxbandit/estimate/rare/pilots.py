"""Pilot trials. They fit the mixture, and what they found is kept to audit the estimate that it goes on to give."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from jaxbandit.estimate.rare import ways
from jaxbandit.estimate.rare.fit import Failures, fit
from jaxbandit.estimate.rare.mixture import Mixture
from jaxbandit.estimate.rare.ways import ArmModel
from jaxbandit.problems.laws import Floats
from jaxbandit.problems.problem import Problem
from jaxbandit.runtime.jobs import Job
from jaxbandit.runtime.settings import Settings
from jaxbandit.runtime.workers.chunks import run_job
from jaxbandit.runtime.workers.ledger import Tally
from jaxbandit.scan.runs import ChunkRuns

# Each fit sees failures that the last mixture drew. A pilot has as many trials as a fit can take failures, and a
# party of scouts, which only has to meet a way of failing, has half as many.
_FITS, _PILOT_TRIALS, _SCOUT_TRIALS = 4, 4096, 2048
# Scouts look for events down to e^-2 times the first pilot's estimate, or down to e^-30 if it met no failure.
_MARGIN, _BLIND_RARITY = 2, 30
# Relative to the pilots' estimate, no weight above e^40 matters more than that one, and its square fits in float32.
_LARGEST_LOG_WEIGHT = 40


class Witnesses(NamedTuple):
    """Failures from other trials than the estimate's, in units of `Proposal.unit`."""

    masses: Floats  # [F]: the share of the error that each stands for
    weights: Floats  # [F]: the weight that each would have if the fitted mixture drew it


class Proposal(NamedTuple):
    model: ArmModel
    mixture: Mixture
    log_unit: float  # ln of the pilots' own estimate, which is the unit of the weights
    adaptive: bool  # whether the arms' pulls differed between failures
    audits: list[Witnesses]  # separate, since the failures that they stand for overlap

    @property
    def unit(self) -> float:
        return math.exp(self.log_unit)

    def weights(self, evidence: Floats) -> Floats:
        """[F]: the likelihood ratios of failures with this evidence [F, 3, K], as multiples of `unit`."""
        return self.in_units(-self.mixture.log_density(self.model.parts, evidence))

    def in_units(self, logs: Floats) -> Floats:
        return np.exp(np.minimum(logs - self.log_unit, _LARGEST_LOG_WEIGHT))


class _Pool:
    """The failures of several pilots on one model, each weighed as a draw from all their mixtures together."""

    def __init__(self, job: Job, model: ArmModel, settings: Settings, first_trial: int) -> None:
        self.job, self.model, self.settings, self.next_trial = job, model, settings, first_trial
        self.tried: list[tuple[Mixture, int]] = []
        self.failures = Failures(np.zeros((0, 3, job.problem.arms)), np.zeros(0, np.int32), np.zeros(0))

    def run(self, mixture: Mixture, count: int) -> None:
        (evidence, named), old, parts = self._draw(mixture, count), self.failures, self.model.parts
        self.tried.append((mixture, count))
        # A failure's mass is 1 over the sum of each pilot's trials times its density there.
        earlier = np.logaddexp(-old.log_masses, math.log(count) + mixture.log_density(parts, old.evidence))
        fresh = np.logaddexp.reduce([math.log(trials) + one.log_density(parts, evidence) for one, trials in self.tried])
        self.failures = Failures(np.r_[old.evidence, evidence], np.r_[old.named, named], -np.r_[earlier, fresh])

    def log_error(self, blind: float) -> float:
        """The log of the pilots' estimate, or `blind` if they met no failure."""
        return float(special.logsumexp(self.failures.log_masses)) if len(self.failures.named) else blind

    def _draw(self, mixture: Mixture, count: int) -> tuple[Floats, NDArray[np.int32]]:
        def found_in(runs: ChunkRuns, first: int) -> Tally:
            found[first] = failures_in(self.job.problem, self.model, runs)
            return {}

        found: dict[int, tuple[Floats, NDArray[np.int32]]] = {}
        tilted = self.job.on(mixture.proposal_mixture(self.job.problem, self.model.parts))
        run_job(tilted, range(self.next_trial, self.next_trial + count), self.settings, found_in)
        self.next_trial += count
        # Chunks end in any order, which must change no figure.
        evidence, named = zip(*(found[first] for first in sorted(found)), strict=True)
        return np.concatenate(evidence), np.concatenate(named)


def propose(job: Job, model: ArmModel, budgeted: bool, settings: Settings, first_trial: int) -> Proposal:
    """The fitted mixture. Every pilot has as many components as it has, so that they all share a compiled program."""
    pool, likely = _Pool(job, model, settings, first_trial), ways.likely(model)
    mixture = Mixture.even(likely)
    pool.run(mixture, _PILOT_TRIALS)
    rarity = _MARGIN + max(0.0, -pool.log_error(blind=-_BLIND_RARITY))
    scouts = ways.scouts(model, rarity, budgeted)
    for party in np.array_split(scouts, math.ceil(len(scouts) / len(likely))):
        pool.run(Mixture.even(np.resize(party, likely.shape)), _SCOUT_TRIALS)
    for fits in range(_FITS if len(pool.failures.named) else 0):
        if fits:
            pool.run(mixture, _PILOT_TRIALS)
        mixture = fit(mixture, model, pool.failures, np.concatenate([likely, scouts]))
    adaptive = bool(np.diff(pool.failures.evidence[:, 2], axis=0).any())
    proposal, pools = Proposal(model, mixture, pool.log_error(blind=0.0), adaptive, []), [pool]
    for trimmed in ways.trimmings(model):
        pools.append(_Pool(job, trimmed, settings, pools[-1].next_trial))
        pools[-1].run(Mixture.even(ways.likely(trimmed)), _PILOT_TRIALS)
    found = [pool.failures for pool in pools]
    audits = [Witnesses(proposal.in_units(one.log_masses), proposal.weights(one.evidence)) for one in found]
    return proposal._replace(audits=audits)


def failures_in(problem: Problem, model: ArmModel, runs: ChunkRuns) -> tuple[Floats, NDArray[np.int32]]:
    """The evidence [F, 3, K] of the trials that failed, and the arms [F] that they named."""
    named = np.asarray(runs.choice[0, 0])
    failed = ~model.correct[named]
    sums = np.stack([one[0, 0].T[failed] for one in (runs.reward_sum, runs.cost_sum, runs.pulls)], 1)
    return sums / np.array([[problem.reward.scale], [problem.cost.scale], [1]]), named[failed]
