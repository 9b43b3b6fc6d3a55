"""Finding the best arm, as a careful NumPy user would write it: vectorised over a batch of trials, in float32."""

import numpy as np

import jaxbandit as jb
from benchmarks import numpy_draws as draws
from benchmarks import numpy_top_two
from benchmarks.numpy_draws import f32


def choices(problem, mechanism, rounds, trials, seed, budget=None):
    """The arm that each trial names. Auto and top-two also take a `budget`, and `rounds` is then None."""
    task = jb.Task(problem.arms, rounds, budget)
    return _BY_CLASS[type(mechanism)](problem, mechanism, task, trials, np.random.default_rng(seed))


def best(score, rng):
    """The arg max of each row. Noise breaks the ties, on the few rows that have any."""
    tied = score == score.max(1, keepdims=True)
    choice = tied.argmax(1)
    rows = np.flatnonzero(tied.sum(1) > 1)
    choice[rows] = (tied[rows] * (1 + rng.random((len(rows), score.shape[1]), f32))).argmax(1)
    return choice


def ratio(reward, cost):
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(reward == 0, 0, reward / cost)


def shuffled(arms, trials, rng):
    """Each trial's arms in an order of its own, so that `argmax` favours none."""
    return rng.permuted(np.tile(np.arange(arms), (trials, 1)), axis=1)


def _rcb(problem, mechanism, task, trials, rng):
    """Only the pulled arm's index is recomputed. AdaptiveRCB estimates H1 afresh at the end of each epoch."""
    (arms, rounds), draw = (task.arms, task.rounds), draws.pulls(problem, rng)
    adapts, cost_is_random = isinstance(mechanism, jb.AdaptiveRCB), not isinstance(problem.cost, jb.Constant)
    ends = {end: epoch for epoch, end in enumerate(mechanism.epochs(task)[:-1])} if adapts else {}
    is_ucb_e = isinstance(mechanism, jb.UCBE)
    if is_ucb_e:
        alpha = f32(mechanism.prepare(problem, task).a)
    else:
        alpha = f32(mechanism.eta * rounds / (arms if adapts else jb.theory.hardness(problem).h1))

    def index(alpha, n, reward, cost):
        radius = np.sqrt(alpha * n)
        if not cost_is_random:
            return (reward + radius) / cost
        if is_ucb_e:
            return (reward + radius) / np.maximum(cost, f32(1e-20))
        low = cost - radius
        return np.where(low > 0, (reward + radius) / np.maximum(low, f32(1e-9)), f32(1e30) / n)

    arm_at = shuffled(arms, trials, rng).ravel()
    pulls, rewards, costs = np.ones(arm_at.shape, f32), *(x.astype(f32) for x in draw(arm_at))
    cached, starts = index(alpha, pulls, rewards, costs), np.arange(trials) * arms
    for made in range(arms, rounds):
        if made in ends:
            r, c = ((sums / pulls).reshape(trials, arms) for sums in (rewards, costs))
            r1, c1 = (np.take_along_axis(x, ratio(r, c).argmax(1)[:, None], 1) for x in (r, c))
            with np.errstate(all="ignore"):
                rho = (r1 * c - r * c1) / (r1 + r + c1 + c)
                floor = np.sort(rho)[:, [-1 - ends[made]]]
                h1 = (np.maximum(rho, floor) ** -2).sum(1) + np.maximum(c1**-2 - floor**-2, 0)[:, 0]
            alpha = f32(mechanism.eta * rounds) / np.where(np.isfinite(h1), h1, arms)
            cached = index(np.repeat(alpha, arms), pulls, rewards, costs)
        at = starts + cached.reshape(trials, arms).argmax(1)
        reward, cost = draw(arm_at.take(at))
        n, reward, cost = pulls.take(at) + 1, rewards.take(at) + reward, costs.take(at) + cost
        pulls[at], rewards[at], costs[at], cached[at] = n, reward, cost, index(alpha, n, reward, cost)
    return arm_at[starts + best(ratio(rewards, costs).reshape(trials, arms), rng)]


def _uniform(problem, mechanism, task, trials, rng):
    draw, (sweeps, spare) = draws.sums(problem, rng), divmod(task.rounds, task.arms)
    reward, cost = np.stack([draw(arm, sweeps + (1 <= arm <= spare), (trials,)) for arm in range(task.arms)], 2)
    return best(ratio(reward, cost), rng)


def _eliminate(problem, mechanism, task, trials, rng):
    """Elimination and halving. The arrays hold only the survivors, and phases with no pulls are skipped."""
    draw, alive = draws.sums(problem, rng), shuffled(task.arms, trials, rng)
    phases, sums = [phase for phase in mechanism.schedule(task) if phase[1]], np.zeros((2, *alive.shape), f32)
    for (_, pulls), (kept, _) in zip(phases, [*phases[1:], (1, 0)], strict=True):
        sums += draw(alive, pulls, alive.shape)
        alive, sums = keep_best(alive, sums, kept, rng)
    return alive[:, 0]


def keep_best(alive, sums, kept, rng):
    """The arms [trials, kept] with the best ratios, and their sums."""
    (trials, count), ratios = alive.shape, ratio(*sums)
    rows = np.arange(trials)
    if kept == count - 1:
        worst = best(-ratios, rng)
        alive[rows, worst], sums[:, rows, worst] = alive[:, -1], sums[:, :, -1]
        return alive[:, :-1], sums[:, :, :-1]
    noisy = ratios.clip(max=1e6) + 1e-9 * rng.random(ratios.shape)
    at = noisy.argpartition(count - kept)[:, count - kept :] + count * rows[:, None]
    return alive.take(at), sums.reshape(2, -1).take(at, 1)


def _accepts_rejects(problem, mechanism, task, trials, rng):
    """For one place, which the leader wins only if it is further from the second than the last is from it."""
    draw, alive, rows = draws.sums(problem, rng), shuffled(task.arms, trials, rng), np.arange(trials)
    sums, winner = np.zeros((2, *alive.shape), f32), np.full(trials, -1)
    for _, pulls in mechanism.schedule(task):
        if pulls:
            sums += draw(alive, pulls, alive.shape)
        ratios = ratio(*sums)
        ranked = np.sort(ratios)
        with np.errstate(invalid="ignore"):
            accepts = (winner < 0) & (ranked[:, -1] - ranked[:, -2] > ranked[:, -1] - ranked[:, 0])
        settled = best(np.where(accepts[:, None], ratios, -ratios), rng)
        winner = np.where(accepts, alive[rows, settled], winner)
        alive[rows, settled], sums[:, rows, settled] = alive[:, -1], sums[:, :, -1]
        alive, sums = alive[:, :-1], sums[:, :, :-1]
    return np.where(winner < 0, alive[:, 0], winner)


_BY_CLASS = {
    jb.Uniform: _uniform,
    jb.SuccessiveElimination: _eliminate,
    jb.SequentialHalving: _eliminate,
    jb.SuccessiveAcceptsRejects: _accepts_rejects,
    jb.RCB: _rcb,
    jb.UCBE: _rcb,
    jb.AdaptiveRCB: _rcb,
    jb.TopTwo: numpy_top_two.choices,
    jb.Auto: numpy_top_two.choices,
}
