"""Auto and top-two for rewards that are never negative, as a careful NumPy user would write them.

The arms come first, since NumPy reduces that axis quickest, and each trial has them in an order of its own, so that
taking the last of equal scores favours none. What depends on one arm alone is redone only for the arm that was pulled.
"""

import numpy as np

import jaxbandit as jb
from benchmarks import numpy_draws as draws
from benchmarks.numpy_draws import f32
from benchmarks.numpy_stopping import batch

_TINY, _LEAST_VAR = f32(1e-30), f32(1e-12)


@np.errstate(all="ignore")
def choices(problem, mechanism, task, trials, rng):
    """The arm that each trial names, after `task.rounds` or `task.budget`."""
    arms, draw, warm_up = task.arms, draws.moments(problem, rng), mechanism.warm_up(task)
    rule = (Auto if isinstance(mechanism, jb.Auto) else TopTwo)(arms, trials, task.budget is not None, rng)
    rule.add(np.arange(arms * trials), warm_up, draw(rule.arm_at.ravel(), warm_up))
    made, per_doubling = warm_up * arms, mechanism.decisions(task)
    if task.budget is not None:
        return _under_a_budget(problem, rule, made, per_doubling, task.budget / problem.cost.scale, rng)
    while made < task.rounds:
        at, count = rule.place(rule.choose(made + 1)), batch(made, per_doubling, task.rounds)
        rule.add(at, count, draw(rule.arm_at.take(at), count))
        made += count
    return rule.arm_at.take(rule.place(rule.recommend()))


def _under_a_budget(problem, rule, made, per_doubling, budget, rng):
    """The budget must outlast the warm-up. Trials that have ended are dropped once they are an eighth of the rest."""
    draw, spent, named = _batches(problem, rng), rule.sums[1].sum(0, dtype=float), []
    made = np.full(len(spent), made)
    while len(spent):
        at = rule.place(rule.choose(spent.astype(f32)))
        so_far = np.fmin(made, 2.0007 * spent * rule.n.take(at) / rule.sums[1].take(at))
        powers = np.frexp(np.maximum(so_far / per_doubling, 1))[1] - 1
        count, sums = draw(rule.arm_at.take(at), powers, budget - spent)
        rule.add(at, count, sums)
        made, spent = made + count, spent + sums[1]
        if 8 * np.count_nonzero(ended := spent >= budget) > len(spent):
            named.append(rule.arm_at.take(rule.place(rule.recommend()))[ended])
            rule.keep(kept := np.flatnonzero(~ended))
            made, spent = made.take(kept), spent.take(kept)
    return np.concatenate(named)


def _batches(problem, rng):
    """A function that draws 2^power pulls in each trial, or as many as the money left allows: their count and sums."""
    whole, one_by_one = draws.moments(problem, rng), draws.pulls(problem, rng)
    largest = problem.cost.largest / problem.cost.scale

    def until_spent(arm, length, left):
        r, c = (values.astype(f32) for values in one_by_one(arm, (length, len(arm))))
        is_made = c.cumsum(0) - c < left
        r, c = r * is_made, c * is_made
        return is_made.sum(0), [x.sum(0) for x in (r, c, r * r, c * c, r * c)]

    def draw(arm, powers, left):
        count, sums = np.zeros(len(arm), np.int32), np.zeros((5, len(arm)), f32)
        is_going, fits = left > 0, np.ldexp(largest.take(arm), powers) <= left
        for power in range(powers.min(), powers.max() + 1):
            has_power = powers == power
            if len(at := np.flatnonzero(has_power & fits)):
                count[at], sums[:, at] = 2**power, whole(arm.take(at), 2**power)
            if len(at := np.flatnonzero(has_power & is_going & ~fits)):
                count[at], sums[:, at] = until_spent(arm.take(at), 2**power, left.take(at))
        return count, sums

    return draw


class _Rule:
    """Every array is [arms, trials], apart from `sums` and `cached`, which list several."""

    def __init__(self, arms, trials, weighs_costs, rng):
        self.numbers = np.arange(arms, dtype=np.min_scalar_type(arms))[:, None]
        self.arm_at = rng.permuted(np.tile(np.arange(arms)[:, None], trials), axis=0)
        self.n, self.sums, self.cached = np.zeros((arms, trials), f32), *np.zeros((2, 5, arms, trials), f32)
        self.lanes, self.weighs_costs = np.arange(trials), weighs_costs

    @property
    def outlay(self):
        return self.sums[1] if self.weighs_costs else self.n

    def place(self, row):
        return row.astype(np.intp) * len(self.lanes) + self.lanes

    def keep(self, trials):
        self.arm_at, self.n, self.sums, self.cached = (
            array.take(trials, -1) for array in (self.arm_at, self.n, self.sums, self.cached)
        )
        self.lanes = self.lanes[: len(trials)]

    def add(self, at, count, more):
        n = self.n.take(at) + f32(count)
        sums = r, c, rr, cc, rc = [total.take(at) + new for total, new in zip(self.sums, more, strict=True)]
        spread = rr / (r * r) + cc / (c * c) - 2 * rc / (r * c)
        variance = np.where(spread > 1e-6 / n, spread * n / (n - 1), 0)
        cached = np.log(c if self.weighs_costs else n), *self.to_cache(n, r, c, rr, variance)
        for array, new in zip((self.n, *self.sums, *self.cached), (n, *sums, *cached), strict=False):
            array.ravel()[at] = new

    def best(self, score):
        return ((score == score.max(0)) * self.numbers).max(0)

    def leader_or_challenger(self, leader, evidence, weight, lean, is_unknown, used):
        at = self.place(leader)
        own = weight.take(at)
        evidence.ravel()[at], weight.ravel()[at] = np.inf, 0
        row = np.where(own < lean * weight.sum(0), leader, ((evidence == evidence.min(0)) * self.numbers).max(0))
        if len(some := np.flatnonzero(is_unknown.any(0))):
            outlay = self.outlay[:, some]
            waits = is_unknown[:, some] & (outlay * len(outlay) < np.broadcast_to(used, row.shape)[some])
            row[some] = np.where(waits.any(0), self.best(np.where(waits, -outlay, -np.inf)), row[some])
        return row


class TopTwo(_Rule):
    def to_cache(self, n, r, c, rr, variance):
        noise = np.maximum(variance, _LEAST_VAR / n)
        q = np.log(np.where(r > 0, r / c, 0)).clip(-99, 99)
        return q, noise, (c if self.weighs_costs else n) / noise, variance

    def choose(self, used):
        log_outlay, q, noise, weight, variance = self.cached
        at = self.place(leader := self.best(q))
        evidence = (q.take(at) - q) ** 2 / (2 * (noise.take(at) + noise)) + log_outlay
        return self.leader_or_challenger(leader, evidence, weight.copy(), 1, variance == 0, used)

    def recommend(self):
        return self.best(self.cached[1])


class Auto(_Rule):
    def to_cache(self, n, r, c, rr, variance):
        mean = r / n
        return r * variance, mean + np.maximum(rr - r * mean, 0) / (n - 1) / np.maximum(mean, _TINY)

    def reward_sizes(self, is_hopeful):
        reward, own, usual = self.sums[0], *self.cached[1:3]
        total = np.maximum(reward.sum(0), _TINY)
        if not reward.all():
            usual = np.where(reward > 0, usual, np.einsum("kt,kt->t", reward, usual) / total)
        borrowed = np.minimum(np.einsum("kt,kt->t", reward, own) / total, 4 * usual)
        if is_hopeful and not own.all():
            np.copyto(borrowed, usual, where=own == 0)
        weight = 5 * np.maximum(borrowed, _TINY, out=borrowed)
        return np.maximum((reward * own + weight * borrowed) / (reward + weight), _TINY)

    def choose(self, used):
        size, cost = self.reward_sizes(is_hopeful=True), self.sums[1]
        hoped = np.maximum(self.sums[0], size)
        q, precision = np.minimum(np.log(hoped / cost), 99), np.minimum(hoped / size, 1 / _LEAST_VAR)
        leader = self.best(q)
        evidence = (q.take(self.place(leader)) - q) ** 2 * precision + f32(1.6) * self.cached[0]
        return self.leader_or_challenger(leader, evidence, self.outlay * precision, f32(0.7), cost == 0, used)

    def recommend(self):
        size, (reward, cost) = self.reward_sizes(is_hopeful=False), self.sums[:2]
        q = np.log(np.where(reward > 0, reward / cost, 0)).clip(-99, 99)
        return self.best(q - f32(1.5) * np.sqrt(size / np.maximum(reward, size)))
