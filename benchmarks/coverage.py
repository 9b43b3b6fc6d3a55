"""How often importance sampling's 95% interval holds the exact error: `python -m benchmarks.coverage`, some minutes."""

import jaxbandit as jb

SEEDS, ROUNDS = 200, 10_000

if __name__ == "__main__":
    problem = jb.Problem(jb.Bernoulli([0.6, 0.5, 0.45, 0.4, 0.5]), jb.Bernoulli([0.4, 0.5, 0.5, 0.6, 0.7]))
    exact, covered, reliable = jb.theory.uniform_error(problem, ROUNDS), 0, 0
    for seed in range(SEEDS):
        (row,) = jb.error_probability(problem, jb.Uniform(), rounds=ROUNDS, seed=seed, method="importance").records
        reliable += row["reliable"]
        covered += row["reliable"] and row["low"] <= exact <= row["high"]
    print(f"{reliable} of {SEEDS} intervals were reliable, and {covered} of those held the exact {exact:.3g}")
