"""Confidence intervals."""

import math

from scipy import special


def counted(errors: int, trials: int, confidence: float) -> dict[str, float]:
    """The share of errors with its Clopper–Pearson interval, which stays honest when there are none."""
    share, tail = errors / trials, (1 - confidence) / 2
    return {
        "error": share,
        "stderr": math.sqrt(share * (1 - share) / trials),
        "low": float(special.betaincinv(errors, trials - errors + 1, tail)) if errors else 0.0,
        "high": float(special.betainccinv(errors + 1, trials - errors, tail)) if errors < trials else 1.0,
    }


def student(mean: float, stderr: float, trials: int, confidence: float) -> tuple[float, float]:
    """One trial gives no interval: both ends are NaN."""
    half = stderr * float(special.stdtrit(trials - 1, (1 + confidence) / 2))
    return mean - half, mean + half


def paired_counts(worse: int, better: int, trials: int, confidence: float) -> dict[str, float]:
    """The difference of two errors, from the trials on which only one erred. The interval is Bonett and Price's,
    which adds one trial of each kind, so that it has a width even when the two never differed."""
    up, down = (worse + 1) / (trials + 2), (better + 1) / (trials + 2)
    half = float(special.ndtri((1 + confidence) / 2)) * math.sqrt((up + down - (up - down) ** 2) / (trials + 2))
    return {
        "difference": (worse - better) / trials,
        "difference_low": max(up - down - half, -1.0),
        "difference_high": min(up - down + half, 1.0),
    }
