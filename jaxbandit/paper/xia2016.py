"""Figure 1 and section 7 of Xia et al. (2016)."""

from typing import Unpack

from matplotlib.figure import Figure

from jaxbandit.estimate.error import error_probability
from jaxbandit.mechanisms.best_arm.elimination import SuccessiveElimination
from jaxbandit.mechanisms.best_arm.rcb import RCB
from jaxbandit.mechanisms.best_arm.uniform import Uniform
from jaxbandit.paper.options import Options
from jaxbandit.problems.catalog import xia2016
from jaxbandit.results.result import Result
from jaxbandit.results.text import Record, Records

# This is forty times as many as the paper ran, which narrows each interval to about ±0.007.
TRIALS = 20_000
# The sweep runs from the value that the upper bound asks for to one at which RCB only explores.
ETAS = [9 / 16, *(2**power for power in range(12)), 2**20]
# For each panel of errors against rounds: the number of arms and their law.
PANELS = {"b": (10, "Bernoulli"), "c": (50, "Bernoulli"), "d": (10, "Beta"), "e": (50, "Beta")}
# For each number of arms: the last of a panel's ten horizons.
LONGEST = {10: 10_000, 50: 50_000}
# The rounds of panels a and f.
SWEEP_ROUNDS = 35_000

# The errors that the paper prints for 10,000 rounds, each from so many trials.
PRINTED_TRIALS = 500
PRINTED = {"b": {"Uniform": 0.28, "SE": 0.22, "RCB": 0.16}, "c": {"Uniform": 0.72, "SE": 0.64, "RCB": 0.63}}


def run(**options: Unpack[Options]) -> dict[str, Result]:
    """A result for each panel. `options` go to `error_probability`."""
    three = [Uniform(), SuccessiveElimination(label="SE"), RCB(eta=16)]
    results = {"a": error_probability(xia2016(50), [*three[:2], RCB(eta=ETAS)], rounds=SWEEP_ROUNDS, **options)}
    for panel, (arms, family) in PANELS.items():
        rounds = [LONGEST[arms] * tenths // 10 for tenths in range(1, 11)]
        results[panel] = error_probability(xia2016(arms, family), three, rounds=rounds, **options)
    return results | {"f": results["c"].where(rounds=SWEEP_ROUNDS)}


def figure(results: dict[str, Result]) -> Figure:
    titles = {panel: f"{arms} {family} arms" for panel, (arms, family) in PANELS.items()}
    titles |= {"a": f"50 Bernoulli arms, {SWEEP_ROUNDS:,} rounds", "f": "50 Bernoulli arms: where the pulls go"}
    picture = Figure(figsize=(13, 7.5), layout="constrained")
    for (panel, result), ax in zip(results.items(), picture.subplots(2, 3).flat, strict=True):
        result.plot("pulls" if panel == "f" else None, ax=ax).set_title(f"({panel}) {titles[panel]}")
    picture.suptitle(f"Figure 1 of Xia et al. (2016), redone with {results['a'].records[0]['trials']:,} trials")
    return picture


def data(results: dict[str, Result]) -> dict[str, Records]:
    """The numbers behind each panel."""
    last = results["f"]
    pulls = [
        {"arm": arm, "ratio": float(ratio)}
        | {record["mechanism"]: float(row[arm]) for record, row in zip(last.records, last.pulls, strict=True)}
        for arm, ratio in enumerate(last.rows[0].problem.ratios)
    ]
    return {panel: result.records for panel, result in results.items()} | {"f": pulls}


def summaries(results: dict[str, Result]) -> dict[str, Records]:
    return {"comparison": _comparison(results), "findings": _findings(results)}


def _one(result: Result, **columns: object) -> Record:
    return result.where(**columns).records[0]


def _comparison(results: dict[str, Result]) -> Records:
    records = []
    for panel, errors in PRINTED.items():
        for name, printed in errors.items():
            ours = _one(results[panel], mechanism=name, rounds=10_000)
            noise = (printed * (1 - printed) / PRINTED_TRIALS + ours["stderr"] ** 2) ** 0.5
            records.append(
                {"arms": PANELS[panel][0], "instance": "the paper's" if panel == "b" else "ours", "mechanism": name}
                | {"printed": printed}
                | {column: ours[column] for column in ("error", "low", "high")}
                | {"standard errors apart": round(abs(ours["error"] - printed) / noise, 1)}
            )
    return records


def _verdict(first: Record, second: Record) -> str:
    """What two intervals say of the claim that the first figure is the smaller."""
    if first["high"] < second["low"]:
        return "confirmed"
    return "refuted" if second["high"] < first["low"] else "undecided"


def _findings(results: dict[str, Result]) -> Records:
    """Each claim, with the settings at which two intervals confirm it, refute it or overlap."""
    records = []

    def less(claim: str, pairs: dict[float, tuple[Record, Record]]) -> None:
        verdicts: dict[str, list[str]] = {"confirmed": [], "refuted": [], "undecided": []}
        for setting, (first, second) in pairs.items():
            verdicts[_verdict(first, second)].append(str(setting))
        records.append(
            {"claim": claim} | {k: "all" if len(v) == len(pairs) else " ".join(v) for k, v in verdicts.items()}
        )

    for panel, (arms, family) in PANELS.items():
        horizons = dict.fromkeys(record["rounds"] for record in results[panel].records)
        for pair in (("SE", "Uniform"), ("RCB", "SE")):
            rows = {n: [_one(results[panel], mechanism=name, rounds=n) for name in pair] for n in horizons}
            claim = f"{arms} {family} arms: {pair[0]} beats {pair[1]}, at thousands of rounds"
            less(claim, {n // 1000: (first, second) for n, (first, second) in rows.items()})
    sweep, uniform = {eta: _one(results["a"], eta=eta) for eta in ETAS}, _one(results["a"], mechanism="Uniform")
    less("eta = 16 beats eta = 9/16, 1 and 2", {eta: (sweep[16], sweep[eta]) for eta in ETAS[:3]})
    less("eta = 16 beats eta = 2^10 and 2^20", {eta: (sweep[16], sweep[eta]) for eta in (2**10, 2**20)})
    # Nearness is shown when even the far ends of the two intervals are close.
    gaps = {eta: abs(sweep[eta]["error"] - uniform["error"]) for eta in (2**10, 2**20)}
    noise = {eta: (sweep[eta]["high"] - sweep[eta]["low"] + uniform["high"] - uniform["low"]) / 2 for eta in gaps}
    near: dict[float, tuple[Record, Record]] = {
        eta: ({"low": gaps[eta] - noise[eta], "high": gaps[eta] + noise[eta]}, {"low": 0.03, "high": 0.03})
        for eta in gaps
    }
    less("RCB's error is within 0.03 of Uniform's at eta = 2^10 and 2^20", near)
    return records
