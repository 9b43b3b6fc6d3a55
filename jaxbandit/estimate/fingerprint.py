"""A mechanism's code and settings as plain data, which is the same in every process until someone edits them."""

import functools
import inspect
import sys
from typing import Any

import jax
import numpy as np

_LIBRARIES = {"jax", "jaxlib", "numpy", "scipy", *sys.stdlib_module_names}


def describe(value: Any, seen: tuple[int, ...] = ()) -> Any:
    """Follows a class into its methods, and a function into its defaults and what it names; never a module."""
    if isinstance(value, int | float | str | bytes | None):
        return repr(value)
    if id(value) in seen:
        return "recursion"
    inner = functools.partial(describe, seen=(*seen, id(value)))
    match value:
        case np.ndarray() | np.generic() | jax.Array():
            return np.asarray(value).tobytes().hex()
        case dict():
            return inner(list(value.items()))
        case set() | frozenset():
            return sorted(map(repr, map(inner, value)))
        case list() | tuple():
            return list(map(inner, value))
        case functools.partial():
            return inner([value.func, value.args, value.keywords])
        case property():
            return inner(value.fget)
    if inspect.iscode(value):
        return [value.co_code.hex(), inner(value.co_consts), inner(value.co_names)]
    value = inspect.unwrap(value)
    if str(getattr(value, "__module__", "")).partition(".")[0] not in _LIBRARIES:
        if inspect.isfunction(value):
            named = [value.__globals__[name] for name in _names(value.__code__) if name in value.__globals__]
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            return inner([value.__code__, value.__defaults__, value.__kwdefaults__, named, cells])
        # Of the classes that a method merely names, our own are covered by the version.
        if inspect.isclass(value) and not (seen and value.__module__.startswith("jaxbandit.")):
            members = (item for base in value.__mro__[:-1] for item in vars(base).items())
            return inner([one for one in members if one[0] == "__post_init__" or not one[0].startswith("__")])
    return getattr(value, "__name__", type(value).__name__)


def _names(code: Any) -> list[str]:
    return [*code.co_names, *(name for one in code.co_consts if inspect.iscode(one) for name in _names(one))]
