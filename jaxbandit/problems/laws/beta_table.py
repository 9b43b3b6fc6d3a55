"""Cutting Beta laws into cells that each have their exact probability and mean."""

import numpy as np
from scipy import special

from jaxbandit.kernels import alias
from jaxbandit.problems.laws import Floats

BETA_CELLS = 1024
_ARMS_AT_ONCE = 256


def beta_tables(a: Floats, b: Floats) -> list[np.ndarray]:
    """Flat arrays over arms and cells: the alias table, where a cell's draws start, and how wide they spread."""
    distinct, which = np.unique([a, b], axis=1, return_inverse=True)
    blocks = (_cells(*distinct[:, i : i + _ARMS_AT_ONCE, None]) for i in range(0, distinct.shape[1], _ARMS_AT_ONCE))
    return [np.concatenate(part)[which.ravel()].ravel() for part in zip(*blocks, strict=True)]


def _cells(a: Floats, b: Floats) -> tuple[np.ndarray, ...]:
    edges = _edges(a, b)
    mass = np.maximum(np.diff(special.betainc(a, b, edges)), 0)
    # The integral of (x − mean) times the density has a closed form, which saves a second incomplete beta function.
    tilt = np.exp(special.xlogy(a, edges) + special.xlog1py(b, -edges) - special.betaln(a, b)) / (a + b)
    centre = np.clip(a / (a + b) - np.diff(tilt) / np.maximum(mass, 1e-300), edges[:, :-1], edges[:, 1:])
    half = np.minimum(centre - edges[:, :-1], edges[:, 1:] - centre)
    return alias.build(mass), (centre - half).astype(np.float32), (2 * half).astype(np.float32)


def _edges(a: Floats, b: Floats) -> Floats:
    """Quantiles of a flatter law put cells where the density bends: in the tails, and inside a U shape.

    They need not be exact, so a few are computed and the rest interpolated.
    """
    wanted = special.logit(np.arange(1, BETA_CELLS) / BETA_CELLS)
    known = np.linspace(wanted[0], wanted[-1], 65)
    # `betaincinv` is far out when one shape is exactly 1,000 and the other is large, though right on either side.
    flatter = (np.where(shape == 1000, 1000.001, shape) for shape in (a / 3 + 0.1, b / 3 + 0.1))
    logits = special.logit(special.betaincinv(*flatter, special.expit(known))).clip(-700, 40)
    inner = special.expit([np.interp(wanted, known, row) for row in logits])
    return np.pad(inner, [(0, 0), (1, 1)], constant_values=(0, 1))
