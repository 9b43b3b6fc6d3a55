"""The mechanisms that need no oracle of their own, in the manner of `tests/oracle.py`, for continuous laws."""

import itertools
import math

import numpy as np

from tests.oracle import TooClose, best_ratios, near, ratio


def ranked(arms, score):
    """Best first."""
    order = sorted(arms, key=score, reverse=True)
    if any(near(score(a), score(b)) for a, b in itertools.pairwise(order)):
        raise TooClose
    return order


class TopOf:
    """Picks the highest score, and counts the calls that are too close for float32. The one numbered `upset` goes
    to the runner-up."""

    def __init__(self, upset=None):
        self.upset, self.close_calls = upset, 0

    def __call__(self, scores):
        first, second = np.argsort(scores)[::-1][:2]
        if not math.isclose(scores[first], scores[second], rel_tol=1e-5, abs_tol=1e-6):
            return first
        self.close_calls += 1
        return second if self.close_calls - 1 == self.upset else first


def outcomes(reference, *arguments):
    """A trial's exact outcome, and then each that rounding could give by turning one close call."""
    yield reference(*arguments, exact := TopOf())
    for upset in range(exact.close_calls):
        yield reference(*arguments, TopOf(upset))


def elimination_totals(arms, rounds):
    harmonic = 0.5 + sum(1 / i for i in range(2, arms + 1))
    return [math.ceil((rounds - arms) / harmonic / (arms + 1 - k)) for k in range(1, arms)]


def halving(draws, rounds, mechanism, top_of=None):
    alive, pulls, phases = list(range(len(draws))), [0] * len(draws), math.ceil(math.log2(len(draws)))
    for _ in range(phases):
        start, end = pulls[alive[0]], pulls[alive[0]] + rounds // (len(alive) * phases)
        ratios = {arm: ratio(*draws[arm, 0 if mechanism.reuse else start : end].sum(0)) for arm in alive}
        pulls = [end if arm in alive else n for arm, n in enumerate(pulls)]
        alive = ranked(alive, ratios.get)[: math.ceil(len(alive) / 2)]
    return pulls, set(alive)


def accepts_rejects(draws, rounds, mechanism, top_of=None):
    active, accepted, pulls = list(range(len(draws))), set(), [0] * len(draws)
    for total in elimination_totals(len(draws), rounds):
        pulls = [total if arm in active else n for arm, n in enumerate(pulls)]
        ratios = {arm: ratio(*draws[arm, :total].sum(0)) for arm in active}
        active, places = ranked(active, ratios.get), mechanism.top - len(accepted)
        values = [*map(ratios.get, active), -math.inf]
        if places and values[0] - values[places] > values[places - 1] - values[-2]:
            accepted.add(active.pop(0))
        else:
            active.pop()
    return pulls, accepted | set(active[: mechanism.top - len(accepted)])


def adaptive_rcb(draws, rounds, mechanism, top_of):
    arms, totals = len(draws), elimination_totals(len(draws), rounds)
    ends = [sum(totals[:k]) + (arms - k) * totals[k] for k in range(arms - 2)]
    pulls, sums, h1 = np.ones(arms, int), draws.cumsum(1), arms
    while pulls.sum() < rounds:
        r, c = (sums[range(arms), pulls - 1] / pulls[:, None]).T
        if pulls.sum() in ends:
            best = top_of(r / c)
            rho = (r[best] * c - r * c[best]) / (r[best] + c[best] + r + c)
            floor = sorted(rho)[-1 - ends.index(pulls.sum())]
            h1 = max(c[best] ** -2, floor**-2) + sum(max(gap, floor) ** -2 for gap in np.delete(rho, best))
        radius = np.sqrt(mechanism.eta * rounds / h1 / pulls)
        if (unsure := np.flatnonzero(c <= radius)).size:
            pulls[max(unsure, key=lambda arm: (-pulls[arm], mechanism.order[arm]))] += 1
        else:
            pulls[top_of((r + radius) / (c - radius))] += 1
    return pulls.tolist(), best_ratios(draws, pulls)


def log_ratios(draws, pulls):
    """Each arm's q and v."""
    own = [draws[arm, :n] for arm, n in enumerate(pulls)]
    return np.transpose(
        [(math.log(ratio(*x.sum(0))), np.var(x / x.mean(0) @ [1, -1], ddof=min(1, len(x) - 1))) for x in own]
    )


def batch_length(n, rounds, batches):
    per_doubling = math.ceil(batches * max(len(n), 16) / 5)
    size = 2 ** math.floor(math.log2(max(n.sum() / per_doubling, 1)))
    return min(size - n.sum() % size, rounds - n.sum())


def top_two_arm(draws, n, outlay, top_of):
    q, v = log_ratios(draws, n)
    leader = top_of(q)
    evidence = (q[leader] - q) ** 2 / (2 * (v[leader] / n[leader] + v / n)) + np.log(outlay)
    return leader_or_challenger(leader, evidence, outlay * n / v, 1, top_of)


def leader_or_challenger(leader, evidence, weight, lean, top_of):
    challenger = top_of(np.where(np.arange(len(weight)) == leader, -math.inf, -evidence))
    return leader if top_of([weight[leader], lean * np.delete(weight, leader).sum()]) else challenger


def auto_beliefs(draws, n):
    """Auto's q and w, for samples that all differ and are above 0."""
    q, v = log_ratios(draws, n)
    rewards = [draws[arm, :pulls, 0] for arm, pulls in enumerate(n)]
    paid = np.array([x.sum() for x in rewards])
    usual = np.array([x.mean() + x.var(ddof=1) / x.mean() for x in rewards])
    own = paid * v / n
    borrowed = np.minimum(np.average(own, weights=paid), 4 * usual)
    size = (paid * own + 5 * borrowed**2) / (paid + 5 * borrowed)
    return q, np.minimum(size / paid, 1), np.log(np.maximum(size / paid, 1))


def auto_arm(draws, n, outlay, top_of):
    q, w, hope = auto_beliefs(draws, n)
    leader = top_of(q := q + hope)
    return leader_or_challenger(leader, (q[leader] - q) ** 2 / (2 * w) + 0.8 * np.log(outlay), outlay / w, 0.7, top_of)


def top_two(draws, rounds, mechanism, top_of):
    n = np.full(len(draws), 9)
    while n.sum() < rounds:
        n[top_two_arm(draws, n, n, top_of)] += batch_length(n, rounds, mechanism.batches)
    return n.tolist(), best_ratios(draws, n)


def auto(draws, rounds, mechanism, top_of):
    n = np.full(len(draws), 3)
    while n.sum() < rounds:
        n[auto_arm(draws, n, n, top_of)] += batch_length(n, rounds, 40)
    q, w, _ = auto_beliefs(draws, n)
    return n.tolist(), {top_of(q - 1.5 * np.sqrt(w))}


def ratio_ucb(draws, rounds, mechanism, top_of):
    n = np.ones(len(draws), int)
    for t in range(len(n) + 1, rounds + 1):
        q, v = log_ratios(draws, n)
        n[top_of(q + np.sqrt(2 * mechanism.rho * v * math.log(t) / n) + 3 * mechanism.rho * math.log(t) / n)] += 1
    return n.tolist(), best_ratios(draws, n)
