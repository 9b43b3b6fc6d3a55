"""Ways to make the plain one-pull scan do the work of the faster drivers."""

from unittest import mock

import jax.numpy as jnp

import jaxbandit as jb
from jaxbandit.drivers.scan import Scan
from jaxbandit.kernels import choose
from jaxbandit.mechanisms.stats import Task
from jaxbandit.scan.stopping import Horizon


def simulate_stepwise(problem, mechanism, **options):
    with mock.patch("jaxbandit.runtime.jobs._driver", lambda problem, _, tasks: Scan(Horizon.of(problem, tasks))):
        return jb.simulate(problem, mechanism, **options)


class PlainUniform(jb.Mechanism):
    def step(self, state, stats, bits, task):
        return state, jnp.full(bits.shape, stats.t.astype(int) % task.arms)


class PlainElimination(jb.Mechanism):
    """Give it exactly the rounds that the schedule uses."""

    ends: tuple[int, ...]

    @staticmethod
    def matching(arms, rounds):
        ends = [0]
        for alive, pulls in jb.SuccessiveElimination().schedule(Task(arms, rounds)):
            assert pulls > 0
            ends.append(ends[-1] + alive * pulls)
        return PlainElimination(ends=tuple(ends[1:])), ends[-1]

    def init(self, task, bits):
        return jnp.ones((task.arms, *bits.shape), bool)

    def step(self, alive, stats, bits, task):
        worst = choose.best(-stats.ratio, bits, among=alive)
        alive &= ~((choose.arm_numbers(alive) == worst) & jnp.isin(stats.t - 1, jnp.array(self.ends)))
        return alive, jnp.where(alive, stats.pulls, jnp.inf).argmin(0)

    def recommend(self, alive, stats, bits):
        return choose.best(stats.ratio, bits, among=alive)
