"""Frozen dataclasses as JAX pytrees."""

import dataclasses
from collections.abc import Iterable
from typing import Any, TypeVar, dataclass_transform

import jax

T = TypeVar("T")


def register(cls: type, leaves: list[str], statics: list[str]) -> None:
    """Register a dataclass. `jax.tree_util.register_dataclass` will not do: on jax 0.10.2 two classes with the
    same fields can share a `jit` cache entry, and the wrong class's code then runs."""

    def flatten(self: Any) -> tuple[list[Any], tuple[Any, ...]]:
        return [getattr(self, name) for name in leaves], tuple(getattr(self, name) for name in statics)

    def flatten_with_keys(self: Any) -> tuple[list[Any], tuple[Any, ...]]:
        children, aux = flatten(self)
        return list(zip(map(jax.tree_util.GetAttrKey, leaves), children, strict=True)), aux

    def unflatten(aux: tuple[Any, ...], children: Iterable[Any]) -> Any:
        # JAX passes placeholders as leaves, so the checks in __init__ must not run.
        self: Any = object.__new__(cls)
        vars(self).update(zip(leaves + statics, (*children, *aux), strict=True))
        return self

    jax.tree_util.register_pytree_with_keys(cls, flatten_with_keys, unflatten, flatten)


def static(**options: Any) -> Any:
    """A field that is part of the compiled program, not an input to it."""
    return dataclasses.field(metadata={"static": True}, **options)


@dataclass_transform(frozen_default=True, field_specifiers=(static,))
def pytree(cls: type[T]) -> type[T]:
    made: Any = dataclasses.dataclass(frozen=True, eq=False)(cls)
    fields = dataclasses.fields(made)
    register(made, [f.name for f in fields if not f.metadata], [f.name for f in fields if f.metadata])
    return made
