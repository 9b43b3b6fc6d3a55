"""Versioned JSON files: plain data only, with a checksum."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from jaxbandit.mechanisms.base import Mechanism
from jaxbandit.problems.laws import Bernoulli, Beta, Constant, Counted, Discrete, Law, Sampled, are_paired
from jaxbandit.problems.problem import Problem
from jaxbandit.results.writing import Kind, write_whole

# Version 2 added each law's scale, counted laws, infinite figures, and the release that wrote a checkpoint.
VERSION = 2
_LAWS: dict[str, tuple[Any, tuple[str, ...]]] = {
    "Counted": (Counted, ("mean", "counts")),
    "Bernoulli": (Bernoulli, ("mean",)),
    "Beta": (Beta, ("a", "b")),
    "Constant": (Constant, ("mean",)),
    "Discrete": (Discrete, ("values", "probs")),
    "Sampled": (Sampled, ("values", "starts", "counts", "probs")),
}


def digest(data: Any) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()


def kind_of(kind: str) -> Kind:
    """How to recognise a saved "result" or "checkpoint", even one that was cut short or laid out by an editor."""
    return Kind(f"a saved {kind}", rb'\W*"format"\s*:\s*"jaxbandit %b"' % kind.encode())


def write(path: str | os.PathLike[str], kind: str, content: dict[str, Any]) -> None:
    saved = {"format": f"jaxbandit {kind}", "version": VERSION, "sha256": digest(content), "content": content}
    write_whole(path, json.dumps(saved, allow_nan=False).encode(), kind_of(kind))


def read(path: str | os.PathLike[str], kind: str) -> dict[str, Any]:
    try:
        saved = json.loads(Path(path).read_text("utf-8-sig"))
    except ValueError:
        raise ValueError(f"{path} is damaged, or is not a jaxbandit {kind}: it is not JSON") from None
    if not isinstance(saved, dict) or saved.get("format") != f"jaxbandit {kind}":
        raise ValueError(f"{path} is not a jaxbandit {kind}")
    if saved.get("version") not in range(1, VERSION + 1):
        raise ValueError(f"{path} has format version {saved.get('version')}; upgrade jaxbandit to open it")
    if saved.get("sha256") != digest(saved.get("content")):
        raise ValueError(f"{path} is damaged or was edited: its checksum does not match")
    return saved["content"]


def problem_to_data(problem: Problem, scales: bool = True) -> dict[str, Any]:
    def law_to_data(law: Law) -> dict[str, Any]:
        kind = next(kind for kind, (cls, _) in _LAWS.items() if isinstance(law, cls))
        arrays = {name: np.asarray(getattr(law, name)).tolist() for name in _LAWS[kind][1]}
        return {"law": kind} | arrays | ({"scale": float(law.scale)} if scales else {})

    laws = {"reward": law_to_data(problem.reward), "cost": law_to_data(problem.cost)}
    return laws | {
        "paired": are_paired(problem.reward, problem.cost),
        "names": list(problem.names),
        "notes": list(problem.notes),
    }


def version_1_scale(law: Law) -> float:
    """The scale that a law had in release 0.1.0, whose files do not record it."""
    return max(1.0, float(law.largest.max()))


def problem_from_data(data: dict[str, Any]) -> Problem:
    def arrays(law: dict[str, Any]) -> dict[str, Any]:
        return {name: None if law[name] is None else np.array(law[name]) for name in _LAWS[law["law"]][1]}

    def law_from_data(saved: dict[str, Any], fields: dict[str, Any]) -> Law:
        law = _LAWS[saved["law"]][0](*fields.values())
        return law.with_scale(saved["scale"] if "scale" in saved else version_1_scale(law))

    reward, cost = arrays(data["reward"]), arrays(data["cost"])
    cost |= {"starts": reward["starts"]} if data["paired"] else {}
    problem = Problem(law_from_data(data["reward"], reward), law_from_data(data["cost"], cost), data["names"])
    vars(problem)["notes"] = tuple(data["notes"])
    return problem


def mechanism_to_data(mechanism: Mechanism) -> dict[str, Any]:
    cls = getattr(mechanism, "saved_class", None) or f"{type(mechanism).__module__}.{type(mechanism).__qualname__}"
    settings = json.loads(json.dumps(mechanism.settings, default=repr))
    return {
        "class": cls,
        "name": mechanism.name,
        "label": mechanism.label,
        "settings": settings,
        "oracle": bool(mechanism.oracle),
    }


def tally_to_data(tally: dict[str, Any]) -> dict[str, Any]:
    """Most of a tally is zeros, so only the rest is listed."""
    arrays = {name: np.asarray(array) for name, array in tally.items()}
    return {
        name: {
            "dtype": str(one.dtype),
            "shape": list(one.shape),
            "at": np.flatnonzero(one).tolist(),
            "values": one.ravel()[np.flatnonzero(one)].tolist(),
        }
        for name, one in arrays.items()
    }


def tally_from_data(data: dict[str, Any]) -> dict[str, Any]:
    tally = {name: np.zeros(one["shape"], one["dtype"]) for name, one in data.items()}
    for name, one in data.items():
        tally[name].reshape(-1)[one["at"]] = np.array(one["values"], one["dtype"])
    return tally
