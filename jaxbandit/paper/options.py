"""What the caller of an experiment may choose."""

from typing import TypedDict


class Options(TypedDict, total=False):
    """These go to the estimator. Everything else is the paper's."""

    trials: int
    seed: int
    device: str
    workers: int | None
    progress: bool | None
