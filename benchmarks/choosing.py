"""The regrets in docs/choosing.md: `python -m benchmarks.choosing`."""

import jaxbandit as jb

# RatioUCB was designed on the seeds 1000 to 1007, so those are not used here.
FRESH = 5000

if __name__ == "__main__":
    policies = [jb.OmegaUCB(), jb.BudgetedThompson(), jb.RatioUCB()]
    # Where one cost is far above the usual ones, as in most logs, it sets the scale.
    for family, scale in (("bernoulli", 1), ("beta", 1), ("bernoulli", 1000)):
        lost = []
        for seed in range(FRESH, FRESH + 8):
            problem = jb.catalog.random(10, family, seed).with_scales(cost=scale)
            table = jb.regret(problem, policies, budget=2000, trials=256, progress=False).table
            lost.append(100 * table.set_index("mechanism").share_lost)
        print(
            f"% of reward lost, {family} arms, cost scale {scale}:",
            (sum(lost) / len(lost)).round(2).to_dict(),
            flush=True,
        )
