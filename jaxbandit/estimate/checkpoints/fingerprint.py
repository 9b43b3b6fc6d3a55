"""A mechanism's code and settings as plain data, which is the same in every process until someone edits them."""

import functools
import inspect
import sys
from typing import Any

import jax
import numpy as np

import jaxbandit

_LIBRARIES = {"jax", "jaxlib", "numpy", "scipy", *sys.stdlib_module_names}


def is_built_in(value: object) -> bool:
    return str(getattr(value, "__module__", "")).startswith("jaxbandit.")


def describe(value: Any, seen: tuple[int, ...] = (), built_ins: bool = False) -> Any:
    """Follows a class into its methods, and a function into its defaults and what it names; never a module.

    jaxbandit's own code counts by its name, unless `built_ins` asks to follow it too, as format version 1 did.
    """
    if isinstance(value, int | float | str | bytes | None):
        return repr(value)
    if id(value) in seen:
        return "recursion"
    inner = functools.partial(describe, seen=(*seen, id(value)), built_ins=built_ins)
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
    is_library = str(getattr(value, "__module__", "")).partition(".")[0] in _LIBRARIES
    if not is_library and (built_ins or not is_built_in(value)):
        if inspect.isfunction(value):
            named = [value.__globals__[name] for name in _names(value.__code__) if name in value.__globals__]
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            return inner([value.__code__, value.__defaults__, value.__kwdefaults__, named, cells])
        if inspect.isclass(value) and not (seen and is_built_in(value)):
            members = (item for base in value.__mro__[:-1] for item in _members(base, built_ins))
            return inner([one for one in members if one[0] == "__post_init__" or not one[0].startswith("__")])
    return getattr(value, "__name__", type(value).__name__)


def _members(cls: type, built_ins: bool) -> list[tuple[str, object]]:
    if built_ins or not is_built_in(cls):
        return list(vars(cls).items())
    # A release may rearrange the bases that are not public.
    return [("base", cls.__name__)] if hasattr(jaxbandit, cls.__name__) else []


def _names(code: Any) -> list[str]:
    return [*code.co_names, *(name for one in code.co_consts if inspect.iscode(one) for name in _names(one))]
