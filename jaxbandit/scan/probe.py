"""What a mechanism's code reads and does, found by tracing it. Nothing is compiled or run."""

import hashlib
from collections.abc import Hashable
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.tree_util import PyTreeDef

from jaxbandit.kernels.bits import Bits
from jaxbandit.kernels.forms import gpu_form
from jaxbandit.mechanisms.base import Mechanism
from jaxbandit.mechanisms.index import IndexMechanism
from jaxbandit.mechanisms.registry import is_built_in
from jaxbandit.mechanisms.stats import Stats, Task
from jaxbandit.problems.problem import Problem
from jaxbandit.pytree import PyTree, fresh_containers
from jaxbandit.scan import contract
from jaxbandit.scan.stopping import StoppingRule

# The width of the tile that is traced. Few problems have exactly this many arms, so a mix-up of the two axes shows.
_TRIALS = 17


class Behaviour(NamedTuple):
    reads_variances: bool
    reads_horizon: bool
    observes: bool  # whether `observe` changes the state
    changes_state: bool  # whether any method does
    remembers: bool  # whether it keeps a memory of each arm
    strays: bool
    digest: str
    """Of a user's traced code, with every global and constant that it read just now. Empty for a built-in one."""


def probe(
    mechanism: Mechanism, problem: Problem, stopping: StoppingRule, plan: PyTree, top: int, trace_token: Hashable = None
) -> Behaviour:
    """A user's code may read globals, which may change. So it is traced again each time, or once for each
    `trace_token`, which stands for one call of an estimator."""
    leaves, tree = jax.tree.flatten((mechanism.unchecked_replace(label=None), stopping, plan))
    shapes = tuple((jnp.shape(leaf), getattr(leaf, "dtype", None)) for leaf in leaves)
    is_random = problem.reward.is_random, problem.cost.is_random
    token = None if is_built_in(type(mechanism)) else trace_token or object()
    # The digest must be the same on a machine that has a card.
    with gpu_form(False):
        return _probe(tree, shapes, problem.arms, is_random, problem.reward.is_signed, top, token)


@lru_cache(maxsize=128)
def _probe(
    tree: PyTreeDef,
    shapes: tuple[tuple[tuple[int, ...], jnp.dtype | None], ...],
    arms: int,
    is_random: tuple[bool, bool],
    is_signed: bool,
    top: int,
    token: Hashable,
) -> Behaviour:
    mechanism, stopping, plan = tree.unflatten(
        jax.ShapeDtypeStruct(shape, dtype or "float32") for shape, dtype in shapes
    )
    mechanism = jax.tree.map(lambda value: jax.ShapeDtypeStruct(value.shape, "float32"), mechanism)
    found: dict[str, bool] = {}

    def every_method(
        squares: tuple[Array, ...], horizon: PyTree, mechanism: Mechanism, stats: Stats, bits: Bits, told: PyTree
    ) -> PyTree:
        (rounds, budget, left, plan), (spent, sureness) = horizon, told
        task = Task(arms, rounds, budget, spent, left, top, plan, sureness)
        stats = replace(stats, _centred_squares=squares)
        first = contract.checked_start(mechanism, mechanism.init(task, bits), bits)
        state, arm = contract.checked_step(
            mechanism, mechanism.step(fresh_containers(first), stats, bits, task), first, bits
        )
        reward, cost = stats.reward_sum[0], stats.cost_sum[0]
        observed = contract.checked_state(
            mechanism, "observe", mechanism.observe(fresh_containers(state), arm, reward, cost, bits), state
        )
        last = mechanism.after_pull(fresh_containers(observed), stats, bits, task)
        named = mechanism.recommend(last, stats, bits) if top == 1 else mechanism.recommend_top(last, stats, bits, top)
        found["observes"], found["changes_state"] = _is_changed(observed, state), _is_changed(last, first)
        found["strays"] = isinstance(mechanism, IndexMechanism) and mechanism.stray(stats.t, bits, arms) is not None
        memory = (
            mechanism.init_arm(),
            mechanism.observe_arm(fresh_containers(stats.memory), stats.reward_sum, stats.cost_sum),
        )
        is_tested = () if sureness is None else (mechanism.is_tested(stats.round, task),)
        return first, state, arm, observed, last, named, memory, *is_tested

    def inputs(mechanism: Mechanism, stopping: StoppingRule, plan: PyTree) -> PyTree:
        by_arm, by_trial = jnp.zeros((arms, _TRIALS), jnp.float32), jnp.zeros(_TRIALS, jnp.int32)
        memory = contract.checked_first_memory(mechanism, by_arm.shape)
        stats = Stats(by_arm, by_arm, by_arm, by_arm, by_arm, *is_random, memory, by_trial, by_trial, None, is_signed)
        trials, task = by_trial.astype(jnp.uint32), stopping.task(arms, stopping.start(by_trial.shape))
        horizon, bits = (task.rounds, task.budget, task.left, plan), Bits(trials[0], trials, trials, by_trial)
        return (by_arm,) * 3, horizon, mechanism, stats, bits, (task.spent, stopping.sureness)

    squares, horizon, *others = jax.eval_shape(inputs, mechanism, stopping, plan)
    # Without its unused inputs, the text would not say which of them the code reads.
    traced = jax.jit(every_method, keep_unused=True).trace(squares, horizon, *others)
    jaxpr = traced.jaxpr.jaxpr
    used = {id(value) for equation in jaxpr.eqns for value in equation.invars} | set(map(id, jaxpr.outvars))
    is_read = [id(value) in used for value in jaxpr.invars]
    return Behaviour(
        reads_variances=any(is_read[: len(squares)]) or stopping.reads_stats or stopping.sureness is not None,
        reads_horizon=any(is_read[len(squares) :][: len(jax.tree.leaves(horizon))]),
        remembers=bool(jax.tree.leaves(others[1].memory)),
        digest="" if token is None else hashlib.sha256(traced.lower().as_text().encode()).hexdigest(),
        **found,
    )


def _is_changed(new: PyTree, old: PyTree) -> bool:
    return any(one is not other for one, other in zip(jax.tree.leaves(new), jax.tree.leaves(old), strict=True))
