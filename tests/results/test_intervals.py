import numpy as np
import pytest
from scipy import special, stats

from jaxbandit.results.intervals import counted, paired_counts, student


@pytest.mark.parametrize("confidence", [1e-9, 0.95, 1 - 1e-15])
@pytest.mark.parametrize("trials", [10**9, 10**10, 10**12])
@pytest.mark.parametrize("errors", [1, 999, 1000, 1001])
def test_rare_errors_get_poissons_interval(errors, trials, confidence):
    found, tail = counted(errors, trials, confidence), (1 - confidence) / 2
    poisson = special.gammaincinv(errors, tail), special.gammainccinv(errors + 1, tail)
    np.testing.assert_allclose([found["low"] * trials, found["high"] * trials], poisson, rtol=1e-6)
    mirrored = counted(trials - errors, trials, confidence)
    np.testing.assert_allclose([mirrored["low"], mirrored["high"]], 1 - np.flip(poisson) / trials, rtol=1e-12)


@pytest.mark.parametrize("trials", [1, 2, 30])
def test_each_end_leaves_its_tail(trials):
    for errors in range(trials + 1):
        found = counted(errors, trials, 0.9)
        assert stats.binom.sf(errors - 1, trials, found["low"]) == pytest.approx(0.05 if errors else 1)
        assert stats.binom.cdf(errors, trials, found["high"]) == pytest.approx(0.05 if errors < trials else 1)


def test_a_confidence_next_to_1_gives_finite_ends():
    assert np.isfinite(student(0, 1, 100, 1 - 2**-53)).all()
    assert paired_counts(5, 5, 10**6, 1 - 2**-53)["difference_high"] < 1e-4


def test_the_paired_interval_covers_whatever_the_chances():
    trials, grid = 40, [0, 0.002, 0.01, 0.03, 0.07, 0.15, 0.3, 0.5, 0.75, 0.9, 0.98]
    counts = np.array([(w, b, trials - w - b) for w in range(trials + 1) for b in range(trials + 1 - w)])
    intervals = [paired_counts(worse, better, trials, 0.95) for worse, better, _ in counts]
    low, high = np.array([[one["difference_low"], one["difference_high"]] for one in intervals]).T
    for worse, better in [(p, q) for p in grid for q in grid if p + q < 1]:
        mass = stats.multinomial.pmf(counts, trials, [worse, better, 1 - worse - better])
        assert mass[(low <= worse - better) & (worse - better <= high)].sum() > 0.93
