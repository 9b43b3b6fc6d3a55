"""A mixture of tilted problems under which errors are common, and its fit to pilot trials.

A trial's likelihood ratio depends only on each arm's final pulls and sums, whatever mechanism chose the pulls.
"""

from functools import cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy import special

from jaxbandit.engine.arms import Variants
from jaxbandit.problems import tilts
from jaxbandit.problems.laws import Bernoulli, Discrete, Floats, Law
from jaxbandit.problems.outcomes import Factor
from jaxbandit.problems.problem import Problem
from jaxbandit.problems.samples import Sampled

# The untilted law keeps a share, which bounds every weight. Another is spread over all the tilts, so that a way of
# failing which the pilots missed can still turn up.
_KEPT, _SPREAD = 0.05, 0.2
_CLOSE_RIVALS = 10
_STEPS = 150


class Mixture(NamedTuple):
    shares: Any  # [M]; component 0 is not tilted
    theta: Any  # [M, 2, K]

    def log_ratios(self, parts: list[Factor], evidence: Any, xp: Any = np) -> Any:
        """[trials, M]: ln of each component's share times its likelihood over the true one.

        `evidence` is [trials, 3, K]: the scaled reward sums, the cost sums and the pulls.
        """
        normaliser = tilts.log_mgf(parts, self.theta, (special if xp is np else jax.nn).logsumexp)
        slopes = xp.concatenate([self.theta, -normaliser[:, None]], 1)
        return xp.log(self.shares) + xp.einsum("tsk,msk->tm", evidence, slopes)

    def log_weights(self, parts: list[Factor], evidence: Floats) -> Floats:
        return -special.logsumexp(self.log_ratios(parts, evidence), axis=1)

    def variants(self, problem: Problem, parts: list[Factor]) -> Variants:
        """For the engine: laws whose arms are the K arms of each component in turn."""
        copies, laws, rows = len(self.shares), list[Law](), None
        for law, part in zip((problem.reward, problem.cost), (parts[0], parts[-1]), strict=True):
            # No outcome may vanish, or the law's scale could change.
            probs = np.maximum(part.probs(self.theta), 1e-300 * (part.log_probs > -np.inf)).reshape(
                copies * problem.arms, -1
            )
            match law:
                case Bernoulli():
                    law = Bernoulli(probs[:, 1])
                case Discrete():
                    law = Discrete(law.values, probs)
                case Sampled():
                    rows = (
                        rows if rows and len(parts) == 1 else (np.tile(law.starts, copies), np.tile(law.counts, copies))
                    )
                    law = Sampled(law.values, *rows, probs)
            laws.append(law)
        return Variants(self.shares, *laws)


def first_guess(problem: Problem, parts: list[Factor], correct: np.ndarray, pulls: Floats) -> Mixture:
    """One component for each way of failing that we can think of. In each, the correct arms fall to some ratio.

    `pulls` are each arm's usual pulls.
    """
    ratios = problem.ratios * problem.cost.scale / problem.reward.scale
    rivals, floor = [arm for arm in np.argsort(-ratios, kind="stable") if not correct[arm]], ratios[correct].min()
    # They fall alone: a bad start, from which a mechanism that explores too little never recovers.
    ways: list[tuple[float, list[int]]] = [(ratios[rivals[0]] * depth, []) for depth in (1, 0.8, 0.5, 0.2)]
    # Where a rival would most likely meet them, if the pulls stayed as usual.
    between = ratios + np.linspace(0, 1, 41)[:, None] * (floor - ratios)
    levels = np.linspace(ratios.min(), floor, 81)
    falling = tilts.to_ratio(parts, np.outer(levels, np.ones(problem.arms)))[1] @ (pulls * correct)
    likeliest = (np.interp(between, levels, np.sqrt(falling)) ** 2 + tilts.to_ratio(parts, between)[1] * pulls).argmin(
        0
    )
    for rank, arm in enumerate(rivals):
        ways.append((between[likeliest[arm], arm], [arm]))
        if rank < _CLOSE_RIVALS:
            # An adaptive mechanism moves its pulls, and elimination needs all the rivals down to this one to rise.
            ways += [(between[place, arm], [arm]) for place in (6, 20, 34)]
            ways += [(between[12, arm], rivals[: rank + 1])] * (rank > 0)
    targets = np.array([np.full(problem.arms, ratio) for ratio, _ in ways])
    moves = correct | np.array([np.isin(np.arange(problem.arms), raised) for _, raised in ways]) & (ratios < targets)
    # Tilting what never varies changes no draw, and would only magnify the rounding of its sum.
    theta = tilts.to_ratio(parts, targets)[0] * moves[:, None] * (_spread(parts, np.zeros((2, problem.arms))) > 0)
    # A ratio that is out of reach asks for an endless tilt. Some tens of standard deviations say the same.
    theta /= np.maximum(1, (abs(theta) * _spread(parts, 0 * theta)).max(1, keepdims=True) / 10)
    return _guarded(np.full(len(ways), 1 / len(ways)), theta)


def fit(start: Mixture, parts: list[Factor], evidence: Floats, named: Any, log_weights: Floats, size: int) -> Mixture:
    """Move the shares and the tilts of `start` to lower the estimate's second moment, judged on weighted failures.

    Naming each wrong arm is a way of failing with a second moment of its own, which is lowered too. Otherwise a way
    that the first pilots underrate would never be explored, and would stay underrated. The failures are cut or padded
    to `size` rows, so that the optimiser compiles once.
    """
    ways = np.where(named[:, None] == np.arange(evidence.shape[2]), log_weights[:, None], -np.inf)
    heaviest = np.argsort(ways.max(0)[named] - log_weights, kind="stable")[:size]
    evidence, ways, log_weights = evidence[heaviest], ways[heaviest], log_weights[heaviest]
    # A step of 1 moves an arm's mean by about one standard error. Arms that a component leaves alone stay so.
    belonging = special.softmax(start.log_ratios(parts, evidence), 1)[:, 1:]
    pulls = (belonging.T @ evidence[:, 2] + evidence[:, 2].mean(0)) / (belonging.sum(0)[:, None] + 1)
    spread = _spread(parts, 0 * start.theta[1:])
    moved = start.theta[1:].any(1, keepdims=True) & (spread > 0)
    unit = moved / np.sqrt(np.maximum(pulls[:, None], 1)) / np.where(spread > 0, spread, 1)
    effective = np.exp(2 * special.logsumexp(log_weights) - special.logsumexp(2 * log_weights))
    padding = size - len(evidence)
    data = (
        np.pad(evidence, [(0, padding), (0, 0), (0, 0)]),
        np.pad(ways, [(0, padding), (0, 0)], constant_values=-np.inf),
    )
    with jax.enable_x64():
        return Mixture(*map(np.asarray, _optimiser()(start, parts, unit, *data, effective)))


@cache
def _optimiser() -> Any:
    import optax

    def optimise(start: Mixture, parts: Any, unit: Any, evidence: Any, ways: Any, effective: Any) -> Mixture:
        def moved(steps: Any) -> Mixture:
            shares = jax.nn.softmax(jnp.log(start.shares[1:]) + steps[0])
            return _guarded(shares, start.theta[1:] + unit * steps[1], jnp)

        seen = jnp.isfinite(ways).any(0)
        log_weights, ways = ways.max(1), jnp.where(seen, ways, 0)

        def loss(steps: Any) -> Any:
            shares, theta = moved(steps)
            ratios = Mixture(jnp.ones_like(shares), theta).log_ratios(parts, evidence, jnp)
            # Nearly all the time goes here. Float32 will do, since a poorer fit could only cost efficiency.
            top = jax.lax.stop_gradient(ratios.max(1))
            relative = jnp.exp((ratios - top[:, None]).astype(jnp.float32))
            weighted, plain = jnp.log(relative @ jnp.c_[shares, jnp.ones_like(shares)].astype(jnp.float32)).T + top
            overall, each = jax.nn.logsumexp(log_weights - weighted), jax.nn.logsumexp(ways - plain[:, None], axis=0)
            # The penalty holds still what the pilots say little about.
            penalty = ((steps[0] ** 2).sum() / 50 + (steps[1] ** 2).sum() / 4) / effective
            return overall + (each * seen).sum() / 4 + penalty

        adam = optax.adam(optax.cosine_decay_schedule(0.2, _STEPS))

        def step(_: Any, carry: Any) -> Any:
            updates, state = adam.update(jax.grad(loss)(carry[0]), carry[1])
            return optax.apply_updates(carry[0], updates), state

        zeros = jnp.zeros(len(unit)), jnp.zeros(unit.shape)
        return moved(jax.lax.fori_loop(0, _STEPS, step, (zeros, adam.init(zeros)))[0])

    return jax.jit(optimise)


def _guarded(shares: Any, theta: Any, xp: Any = np) -> Mixture:
    shares = (1 - _KEPT - _SPREAD) * shares + _SPREAD / len(shares)
    return Mixture(xp.concatenate([xp.array([_KEPT]), shares]), xp.concatenate([0 * theta[:1], theta]))


def _spread(parts: list[Factor], theta: Floats) -> Floats:
    """The standard deviations of the reward and the cost; 0 where there is only rounding."""
    first, second = (tilts.moments(parts, theta, power) for power in (1, 2))
    return np.sqrt(np.where(second - first**2 > 1e-12 * second, second - first**2, 0))
