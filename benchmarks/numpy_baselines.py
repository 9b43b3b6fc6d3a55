"""What a careful NumPy user would write: vectorised over a cache-sized batch of trials, in float32.

Each function returns the arm that each trial names. All assume that reward and cost are both random.
"""

import numpy as np

import jaxbandit as jb
from jaxbandit.mechanisms.stats import Task
from jaxbandit.problems.hardness import hardness

f32 = np.float32


def sampler(law, rng):
    """A function from an array of arms to one draw for each."""
    if isinstance(law, jb.Bernoulli):
        p = law.mean.astype(f32)
        return lambda arm: rng.random(arm.shape, f32) < p.take(arm)
    return lambda arm: rng.beta(law.a.take(arm), law.b.take(arm)).astype(f32)


def pair_sampler(problem, rng):
    """A function from an array of arms to a reward and a cost for each, scaled as jaxbandit scales them."""
    reward, cost = problem.reward, problem.cost
    if not hasattr(reward, "starts"):
        draw_reward, draw_cost = sampler(reward, rng), sampler(cost, rng)
        return lambda arm: (draw_reward(arm), draw_cost(arm))
    (rewards, costs), counts = (
        ((law.values / law.scale).astype(f32) for law in (reward, cost)),
        reward.counts.astype(f32),
    )

    def draw(arm):
        rows = reward.starts.take(arm) + (rng.random(arm.shape, f32) * counts.take(arm)).astype(int)
        return rewards.take(rows), costs.take(rows)

    return draw


def uniform_on_log(problem, rounds, trials, seed):
    rng, arms, reward = np.random.default_rng(seed), problem.arms, problem.reward
    pairs, sums = (reward.values + 1j * problem.cost.values).astype(np.complex64), []
    for arm, (start, count) in enumerate(zip(reward.starts, reward.counts, strict=True)):
        pulls = rounds // arms + (1 <= arm <= rounds % arms)
        sums.append(pairs.take(rng.integers(start, start + count, (trials, pulls))).sum(1))
    return best(ratio(np.real(sums).T, np.imag(sums).T), rng)


def best(score, rng):
    """The arg max of each row. Noise breaks the ties, on the few rows that have any."""
    tied = score == score.max(1, keepdims=True)
    choice = tied.argmax(1)
    rows = np.flatnonzero(tied.sum(1) > 1)
    choice[rows] = (tied[rows] * (1 + rng.random((len(rows), score.shape[1]), f32))).argmax(1)
    return choice


def ratio(reward, cost):
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(reward == 0, 0, reward.astype(f32) / cost.astype(f32))


def rcb(problem, rounds, trials, seed, eta=16, ends=()):
    """Only the pulled arm's index is recomputed. Each trial's arms are shuffled, so `argmax` favours none.

    At each of the rounds `ends`, H1 is estimated afresh, as in AdaptiveRCB.
    """
    rng, arms = np.random.default_rng(seed), problem.arms
    alpha = f32(eta * rounds / (arms if ends else hardness(problem).h1))
    draw = pair_sampler(problem, rng)

    def index(alpha, n, reward, cost):
        radius = np.sqrt(alpha * n)
        low = cost - radius
        return np.where(low > 0, (reward + radius) / np.maximum(low, f32(1e-9)), f32(1e30) / n)

    arm_at = rng.permuted(np.tile(np.arange(arms), (trials, 1)), axis=1).ravel()
    pulls, rewards, costs = np.ones(arm_at.shape, f32), *(x.astype(f32) for x in draw(arm_at))
    cached, starts = index(alpha, pulls, rewards, costs), np.arange(trials) * arms
    for made in range(arms, rounds):
        if made in ends:
            r, c = ((sums / pulls).reshape(trials, arms) for sums in (rewards, costs))
            r1, c1 = (np.take_along_axis(x, (r / c).argmax(1)[:, None], 1) for x in (r, c))
            rho = (r1 * c - r * c1) / (r1 + c1 + r + c)
            floor = np.sort(rho)[:, [-1 - ends.index(made)]]
            alpha = eta * rounds / ((np.maximum(rho, floor) ** -2).sum(1) + np.maximum(c1**-2 - floor**-2, 0)[:, 0])
            cached = index(np.repeat(alpha, arms), pulls, rewards, costs)
        at = starts + cached.reshape(trials, arms).argmax(1)
        reward, cost = draw(arm_at.take(at))
        n, reward, cost = pulls.take(at) + 1, rewards.take(at) + reward, costs.take(at) + cost
        pulls[at], rewards[at], costs[at], cached[at] = n, reward, cost, index(alpha, n, reward, cost)
    return arm_at[starts + best(ratio(rewards, costs).reshape(trials, arms), rng)]


def uniform(problem, rounds, trials, seed):
    """Bernoulli arms: one binomial draw for each arm and law. An arm at a time, so that NumPy reuses its set-up."""
    rng, arms = np.random.default_rng(seed), problem.arms
    pulls = [rounds // arms + (1 <= arm <= rounds % arms) for arm in range(arms)]
    reward, cost = (
        np.stack([rng.binomial(n, p, trials) for n, p in zip(pulls, law.mean, strict=True)], 1)
        for law in (problem.reward, problem.cost)
    )
    return best(ratio(reward, cost), rng)


def adaptive_rcb(problem, rounds, trials, seed):
    mechanism = jb.AdaptiveRCB()
    return rcb(problem, rounds, trials, seed, f32(mechanism.eta), mechanism.epochs(Task(problem.arms, rounds))[:-1])


def _phases(problem, mechanism, rounds, trials, rng):
    """Bernoulli arms: one binomial draw for each phase, surviving arm and law. Yields the survivors, to be changed in
    place, and their ratios, both [trials, arms]."""
    arms = problem.arms
    alive, (reward, cost) = np.ones((arms, trials), bool), np.zeros((2, arms, trials), f32)
    for count, pulls in mechanism.schedule(Task(arms, rounds)):
        for arm in range(arms):
            rows = np.flatnonzero(alive[arm])
            reward[arm, rows] += rng.binomial(pulls, problem.reward.mean[arm], len(rows))
            cost[arm, rows] += rng.binomial(pulls, problem.cost.mean[arm], len(rows))
        yield count, alive.T, ratio(reward, cost).T


def elimination(problem, rounds, trials, seed):
    rng = np.random.default_rng(seed)
    for _, alive, ratios in _phases(problem, jb.SuccessiveElimination(), rounds, trials, rng):
        alive[np.arange(trials), best(np.where(alive, -ratios, f32(-np.inf)), rng)] = False
    return alive.argmax(1)


def halving(problem, rounds, trials, seed):
    rng = np.random.default_rng(seed)
    for count, alive, ratios in _phases(problem, jb.SequentialHalving(), rounds, trials, rng):
        scores = np.where(alive, ratios + 1e-9 * rng.random(ratios.shape), -1)
        alive &= scores >= np.sort(scores)[:, [-((count + 1) // 2)]]
    return alive.argmax(1)


def accepts_rejects(problem, rounds, trials, seed):
    """For one place, which the leader wins only if it is further from the second than the last is from it."""
    rng, rows, winner = np.random.default_rng(seed), np.arange(trials), np.full(trials, -1)
    for count, alive, ratios in _phases(problem, jb.SuccessiveAcceptsRejects(), rounds, trials, rng):
        ranked = np.sort(np.where(alive, ratios, f32(-1)))
        accepts = (winner < 0) & (ranked[:, -1] - ranked[:, -2] > ranked[:, -1] - ranked[:, -count])
        settled = best(np.where(alive, np.where(accepts[:, None], ratios, -ratios), f32(-np.inf)), rng)
        alive[rows, settled], winner = False, np.where(accepts, settled, winner)
    return np.where(winner < 0, alive.argmax(1), winner)


def top_two(problem, rounds, trials, seed, borrowed=0, caution=1, lean=1):
    """Bernoulli arms, in jaxbandit's batches: three binomial draws a batch. Only one arm's q and v are redone."""
    rng, arms, rows = np.random.default_rng(seed), problem.arms, np.arange(trials)
    n, paid, charged, both, q, v = np.zeros((6, trials, arms), f32)

    def pull(arm, count):
        ones, p = rng.binomial(count, problem.reward.mean[arm], trials), problem.cost.mean[arm]
        joint = rng.binomial(ones, p)
        more = count, ones, joint + rng.binomial(count - ones, p), joint
        at = rows * arms + arm
        m, r, c, rc = (sums.take(at) + f32(extra) for sums, extra in zip((n, paid, charged, both), more, strict=True))
        with np.errstate(all="ignore"):
            new = (
                m,
                r,
                c,
                rc,
                np.log(ratio(r, c)).clip(-99, 99),
                np.where(r * c > 0, (r + c - 2 * rc) / (r * c) * m * m / (m - 1), 0),
            )
        for sums, value in zip((n, paid, charged, both, q, v), new, strict=True):
            sums.ravel()[at] = value

    def beliefs():
        if not borrowed:
            return q, np.maximum(v, f32(1e-12)), v > 0
        known = paid * charged > 0
        weight = known / known.sum(1, keepdims=True, dtype=f32)
        mixed, off = (
            (n * v + borrowed * (weight * v).sum(1, keepdims=True)) / (n + borrowed),
            q - (weight * q).sum(1, keepdims=True),
        )
        return q - known * off * mixed / (mixed + n * (weight * off * off).sum(1, keepdims=True)), mixed, known

    for arm in range(arms):
        pull(arm, 9)
    size = rounds // (40 * arms) // 8 * 8
    for made in range(9 * arms, rounds, size):
        mean, var, known = beliefs()
        leader, noise, weight = best(mean, rng), var / n, n * n / var
        at = rows * arms + leader
        evidence = (mean.take(at)[:, None] - mean) ** 2 / (2 * (noise.take(at)[:, None] + noise)) + caution * np.log(n)
        own = weight.take(at)
        evidence.ravel()[at], weight.ravel()[at] = np.inf, 0
        arm = np.where(own < lean * weight.sum(1), leader, best(-evidence, rng))
        waiting = np.flatnonzero(~known.all(1))
        arm[waiting] = best(np.where(known[waiting], -np.inf, -n[waiting]), rng)
        pull(arm, min(size, rounds - made))
    return best(beliefs()[0], rng)


def auto(problem, rounds, trials, seed):
    return top_two(problem, rounds, trials, seed, borrowed=10, caution=1.2, lean=0.8)
