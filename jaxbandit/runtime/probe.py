"""What a mechanism reads, found by tracing it. Nothing is compiled or run."""

import jax
import jax.numpy as jnp

from jaxbandit.drivers.tile import Tile
from jaxbandit.kernels.bits import Bits
from jaxbandit.mechanisms.stats import MomentsWanted
from jaxbandit.runtime.jobs import Job, Program
from jaxbandit.scan.runs import Runs


def reads_variances(job: Job) -> bool:
    def run(program: Program) -> Runs:
        trials = jnp.arange(16, dtype=jnp.uint32)
        bits = Bits(jnp.uint32(0), jnp.zeros_like(trials), trials)
        mechanism = jax.tree.map(lambda values: values[0], program.mechanisms)
        return program.driver.run(Tile(mechanism, program.arms.for_trials(bits), bits, None, 1, program.top))

    try:
        jax.eval_shape(run, job.program())
    except MomentsWanted:
        return True
    return False
