"""The sweep behind the budgeted policies' defaults: `python -m benchmarks.defaults`, some minutes on two cores."""

import itertools

import jaxbandit as jb


def doubling(first, count=8):
    return [first * 2**j for j in range(count)]


SHAPES = list(itertools.product((10, 50), ("bernoulli", "beta")))
PROBLEMS = {seed: jb.catalog.random(*SHAPES[seed % 4], seed=seed) for seed in range(1000, 1032)}
SWEEPS = [
    jb.IUCB(alpha=doubling(1 / 8)),
    jb.CUCB(alpha=doubling(1 / 32)),
    jb.MUCB(alpha=doubling(1 / 128)),
    jb.BGreedy(alpha=doubling(1 / 4)),
    jb.BudgetUCB(alpha=[*doubling(1 / 64, 7), 2**0.5]),
    jb.OmegaUCB(rho=doubling(1 / 128)),
    jb.EpsilonFirst(epsilon=doubling(0.1 / 16)),
]

if __name__ == "__main__":
    best_ratios = {str(name): problem.ratios.max() for name, problem in PROBLEMS.items()}
    for sweep in SWEEPS:
        (name,) = sweep.swept
        table = jb.regret(PROBLEMS, sweep, budget=[1_000, 5_000], trials=128).table
        # A plain mean, not a geometric one, so that the rare trials that stick to a poor arm count in full.
        lost = (100 * table.regret / (table.budget * table.problem.map(best_ratios))).groupby(table[name]).mean()
        print(f"{sweep.name}, best {name} = {lost.idxmin():g}; % of the attainable reward lost:")
        print("   ", "  ".join(f"{value:.3g}: {share:.2f}" for value, share in lost.items()), flush=True)
