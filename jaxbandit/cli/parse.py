"""From the text of the options to problems and mechanisms."""

import importlib
import inspect
import os
import re
import sys
from collections.abc import Callable
from dataclasses import asdict, fields
from typing import Any, TypeGuard

import cloudpickle
import numpy as np

from jaxbandit import field_names
from jaxbandit.checks import MAX_TRIALS, look_up, whole
from jaxbandit.cli import show
from jaxbandit.cli.groups import LogSource, Source
from jaxbandit.logs.read import read_log
from jaxbandit.logs.request import Request
from jaxbandit.mechanisms.base import Mechanism
from jaxbandit.mechanisms.registry import BUILT_IN
from jaxbandit.problems import catalog
from jaxbandit.problems.laws import Gaussian, Law, SciPyLaws, scipy_family, with_means
from jaxbandit.problems.problem import Problem


def number(option: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"{option} needs a number such as 0.5, 10000 or 1e4, not {text!r}") from None


def count(option: str, text: str) -> int:
    return whole(option, number(option, text), 1, MAX_TRIALS)


def numbers(option: str, text: str) -> list[float]:
    items = [item.strip() for item in text.split(",")]
    if any(re.fullmatch(r"0\d\d", item) for item in items[1:]):
        raise ValueError(f"{option} {text}: commas separate values, so write thousands as 10000 or 1e4")
    return [number(option, item) for item in items]


def levels(quantiles: str | None) -> list[float] | None:
    return None if quantiles is None else numbers("--quantiles", quantiles)


def effort(trials: str | None, precision: float | None) -> dict[str, float | None]:
    most = None if trials is None else count("--trials", trials)
    return {"trials": most} if precision is None else {"precision": precision, "max_trials": most}


def problems(source: Source) -> Problem | dict[str, Problem]:
    """For a log, its summary is shown first."""

    def scaled(problem: Problem) -> Problem:
        return problem.with_scales(reward=source.reward_scale, cost=source.cost_scale)

    found = _unscaled_problems(source)
    return {name: scaled(one) for name, one in found.items()} if isinstance(found, dict) else scaled(found)


def _unscaled_problems(source: Source) -> Problem | dict[str, Problem]:
    if source.reward_sd is not None and (source.reward_law or "").strip().lower() != "gaussian":
        raise ValueError("--reward-sd is for Gaussian rewards; give it with --reward-law gaussian and --reward-means")
    own = any(one is not None for one in (source.reward_means, source.cost_means, source.reward_law, source.cost_law))
    if own + bool(source.problem) + bool(source.log) > 1:
        raise ValueError("give either --problem, or --log, or your own means and laws, not both")
    if source.log:
        show.summary(problem := read_log(source.log, **asdict(log_request(source))))
        return problem
    if source.arm or source.reward or source.cost or source.count or source.exclude:
        raise ValueError("--arm, --reward, --cost, --count and --exclude are about a log; add --log FILE")
    if source.problem:
        found = {spec: _problem(spec) for spec in source.problem}
        if len(found) == 1:
            return found[source.problem[0]]
        families = {spec: one if isinstance(one, dict) else {"": one} for spec, one in found.items()}
        return {f"{spec}-{name}" if name else spec: one[name] for spec, one in families.items() for name in one}
    if source.reward_means is None and not _is_scipys(source.reward_law):
        raise ValueError(
            "give a problem: --problem xia2016-10, --log FILE, or --reward-means .5,.6 with --cost-means .4,.5, "
            "or a SciPy law, as in --reward-law scipy:poisson:mu=1,2"
        )
    reward = _law("reward", source.reward_means, source.reward_law)
    if source.reward_sd is not None and isinstance(reward, Gaussian):
        sds = numbers("--reward-sd", source.reward_sd)
        reward = Gaussian(reward.mean, sds if len(sds) > 1 else sds[0])
    has_cost = source.cost_means is not None or source.cost_law is not None
    return Problem(reward, _law("cost", source.cost_means, source.cost_law) if has_cost else None)


def log_request(source: LogSource) -> Request:
    if not source.reward:
        raise ValueError("--log needs the names of its columns: --arm and --reward, and --cost if there is one")
    # Each keyword of `read_log` is an option of the same name.
    options = {field.name: getattr(source, field.name) for field in fields(Request)}
    options["sep"] = source.sep and source.sep.replace("\\t", "\t")
    return Request(**options)


def _is_scipys(law: str | None) -> TypeGuard[str]:
    return law is not None and law.lower().startswith("scipy:")


def _scipy_law(option: str, spec: str) -> SciPyLaws:
    """`scipy:gamma:a=1,2:scale=3`."""
    spec = spec.partition(":")[2]
    family, shapes, others = scipy_family(name := spec.partition(":")[0])
    settings = _settings(spec, shapes + others)
    if missing := [shape for shape in shapes if shape not in settings]:
        raise ValueError(f"{option}: {name} needs {' and '.join(missing)}, as in scipy:{spec}:{missing[0]}=1,2")
    if len({len(values) for values in settings.values() if isinstance(values, list)}) > 1:
        raise ValueError(f"{option} scipy:{spec}: give each parameter one value, or one for each arm")
    return family(**{key: np.asarray(values) for key, values in settings.items()})


def _law(role: str, text: str | None, family: str | None) -> Law | SciPyLaws:
    if _is_scipys(family):
        if text is not None:
            raise ValueError(f"a SciPy law takes its own parameters, as in scipy:poisson:mu=1,2; drop --{role}-means")
        return _scipy_law(f"--{role}-law", family)
    if text is None:
        raise ValueError(f"--{role}-law needs --{role}-means, unless it names a SciPy law, as in scipy:poisson:mu=1,2")
    means = numbers(f"--{role}-means", text)
    try:
        return with_means(means, family or "bernoulli")
    except ValueError as error:
        hint = f"; for fixed amounts add --{role}-law constant" if family is None and max(means) > 1 else ""
        if family is None and role == "reward" and min(means) < 0:
            hint = "; for negative rewards add --reward-law gaussian, or constant"
        if str(error).startswith("unknown family"):
            hint = ". Name any other by SciPy's name and parameters, as in scipy:poisson:mu=1,2"
        raise ValueError(f"--{role}-means: {error}{hint}") from None


def mechanism(spec: str) -> Mechanism:
    """`name`, or `name:key=1,2:other=3`.

    >>> mechanism("rcb:eta=1,4:label=mine")
    RCB(eta=[1.0, 4.0], label='mine')
    """
    name = spec.partition(":")[0]
    by_class_name = {cls.__name__.lower(): cls for cls in BUILT_IN.values()}
    cls = by_class_name.get(name.lower()) or BUILT_IN.get(name.lower())
    if cls is None and (own := re.fullmatch(r"([\w.]+):([A-Za-z_]\w*)(:.*)?", spec)):
        cls, spec = _own_class(own[1], own[2]), own[2] + (own[3] or "")
    if cls is None and (known := field_names.class_known_as(name)):
        ours = next(key for key, one in BUILT_IN.items() if one.__name__ == known)
        raise ValueError(f"unknown mechanism {name!r}. {field_names.pointer(known, f'-m {ours}')}")
    cls = cls or look_up("mechanism", name, BUILT_IN)
    return cls(**_settings(spec, [*cls.hyperparameters, "label"]))


def _own_class(module: str, name: str) -> type[Mechanism]:
    # The working folder is searched, as under `python -m`, but only after what is installed.
    sys.path.append(os.getcwd())
    try:
        found = vars(imported := importlib.import_module(module))
    except (ImportError, SyntaxError) as error:
        raise ValueError(f"cannot import {module}: {error}") from None
    if not module.startswith("jaxbandit"):
        cloudpickle.register_pickle_by_value(imported)  # A cluster's workers may not have the file.
    classes = {key: one for key, one in found.items() if isinstance(one, type) and issubclass(one, Mechanism)}
    return look_up(f"mechanism in {module}", name, classes)


def _problem(spec: str) -> Problem | dict[str, Problem]:
    known: dict[str, Callable[..., Problem | dict[str, Problem]]] = {**catalog.NAMED, **catalog.FAMILIES}
    make = look_up("problem", spec.partition(":")[0], known)
    is_random = make in (catalog.random, catalog.random_problems)
    return make(**_settings(spec, list(inspect.signature(make).parameters) if is_random else []))


def _settings(spec: str, keys: list[str]) -> dict[str, Any]:
    """The keywords in `name:key=1,2:other=3`. The class or function that gets them checks their types."""
    name, _, rest = spec.partition(":")
    settings: dict[str, Any] = {}
    for setting in re.split(r"[:,](?=\s*[\w-]+\s*=)", rest) if rest else []:
        key, equals, text = setting.partition("=")
        if not keys or not equals:
            raise ValueError(f"{spec}: " + ("write each setting as key=value" if keys else "this takes no settings"))
        # A hypergeometric law has both an n and an N.
        key = key if key in keys else look_up(f"{name} setting", key.replace("-", "_"), {key: key for key in keys})
        if key in settings:
            raise ValueError(f"{spec}: {key} is given twice; list its values once, as in {key}=1,4")
        settings[key] = _setting(name, key, text)
    return settings


def _setting(name: str, key: str, text: str) -> str | float | list[float]:
    if text.lower() in ("true", "false") and key != "label":
        return text.lower() == "true"
    if key in ("label", "family"):
        return text
    # From 2**53 on, every float is whole.
    values = [int(one) if one.is_integer() and abs(one) < 2**53 else one for one in numbers(f"{name}:{key}", text)]
    return values if len(values) > 1 else values[0]
