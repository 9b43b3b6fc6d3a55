"""Confidence intervals."""

import math
from typing import Any

from scipy import special

from jaxbandit import checks


def check_confidence(confidence: Any) -> float:
    if not 0 < (level := checks.real("confidence", confidence)) < 1:
        raise ValueError(f"confidence must lie between 0 and 1, such as 0.95, not {level:g}")
    return level


def counted(errors: int, trials: int, confidence: float) -> dict[str, float]:
    """The share of errors with its Clopper–Pearson interval, which stays honest when there are none."""
    share, tail = errors / trials, (1 - confidence) / 2
    return {
        "error": share,
        "stderr": math.sqrt(share * (1 - share) / trials),
        "low": float(special.betaincinv(errors, trials - errors + 1, tail)) if errors else 0.0,
        "high": float(special.betainccinv(errors + 1, trials - errors, tail)) if errors < trials else 1.0,
    }


def averaged(name: str, mean: float, stderr: float, trials: int, confidence: float) -> dict[str, float]:
    """A mean that cannot be negative, with Student's interval. One trial gives no interval."""
    half = stderr * float(special.stdtrit(trials - 1, (1 + confidence) / 2))
    return {name: mean, "stderr": stderr, "low": 0.0 if half > mean else mean - half, "high": mean + half}
