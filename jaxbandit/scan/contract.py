"""Checks on what a mechanism returns, made while tracing, so that a mistake is a sentence and not a JAX trace."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxbandit.kernels.bits import Bits
from jaxbandit.mechanisms.base import Mechanism
from jaxbandit.pytree import PyTree


def checked_arm(mechanism: Mechanism, method: str, arm: PyTree, bits: Bits) -> Array:
    """int32 [T]. One arm for all the trials will do."""
    who = f"{type(mechanism).__name__}.{method}"
    if not hasattr(arm, "dtype") and not isinstance(arm, int | float):
        raise TypeError(f"{who} must give an arm's number for each trial, not {type(arm).__name__}")
    if not jnp.issubdtype(dtype := jnp.result_type(arm), jnp.integer):
        raise TypeError(f"{who} must give arm numbers as integers, not {dtype}; try .astype(int)")
    if jnp.shape(arm) not in ((), bits.shape):
        raise ValueError(f"{who} must give one arm for each trial, in the shape {bits.shape}, not {jnp.shape(arm)}")
    return jnp.broadcast_to(arm, bits.shape).astype(jnp.int32)


def checked_start(mechanism: Mechanism, state: PyTree, bits: Bits) -> PyTree:
    """The state from `init`, with a copy of each plain number for every trial."""
    for leaf in jax.tree.leaves(state):
        if jnp.shape(leaf)[-1:] not in ((), bits.shape):
            raise ValueError(
                f"{type(mechanism).__name__}.init must return arrays that end in bits.shape, such as "
                f"(task.arms, *bits.shape), since each trial has its own state; one has the shape {jnp.shape(leaf)}"
            )
    return jax.tree.map(lambda leaf: jnp.full(jnp.shape(leaf) or bits.shape, leaf, jnp.result_type(leaf)), state)


def checked_state(mechanism: Mechanism, method: str, new: PyTree, old: PyTree) -> PyTree:
    def describe(state: PyTree) -> PyTree:
        return jax.tree.map(lambda leaf: f"{jnp.result_type(leaf)}{list(jnp.shape(leaf))}", state)

    if describe(new) != describe(old):
        raise ValueError(
            f"{type(mechanism).__name__}.{method} must return a state with the structure, shapes and dtypes of "
            f"init's, {describe(old)}, but it returned {describe(new)}"
        )
    return new


def checked_memory(mechanism: Mechanism, new: PyTree, old: PyTree) -> PyTree:
    """The memory from `observe_arm`, as float32 arrays of the old shape."""
    if jax.tree.structure(new) != jax.tree.structure(old):  # type: ignore[operator]
        raise ValueError(
            f"{type(mechanism).__name__}.observe_arm must return a memory with the structure of init_arm's"
        )
    return jax.tree.map(lambda new, old: jnp.broadcast_to(new, old.shape).astype(jnp.float32), new, old)


def checked_first_memory(mechanism: Mechanism, shape: tuple[int, ...]) -> PyTree:
    """The memory from `init_arm`, with a float32 copy of each number for every arm and trial."""
    memory = mechanism.init_arm()
    if any(jnp.ndim(number) for number in jax.tree.leaves(memory)):
        raise ValueError(f"{type(mechanism).__name__}.init_arm must return plain numbers, which every arm starts with")
    return jax.tree.map(lambda number: jnp.full(shape, number, jnp.float32), memory)


def checked_step(mechanism: Mechanism, returned: PyTree, old: PyTree, bits: Bits) -> tuple[PyTree, Array]:
    if not isinstance(returned, tuple) or len(returned) != 2:
        raise TypeError(f"{type(mechanism).__name__}.step must return a pair: the next state, and the arm to pull")
    return checked_state(mechanism, "step", returned[0], old), checked_arm(mechanism, "step", returned[1], bits)
