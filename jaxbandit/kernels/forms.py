"""A program has two forms, which make the same trials: one suits a CPU, and the other a GPU.

The form is chosen while a program is traced, and not by the device that it is compiled for. So the tests can run the
GPU's form on a CPU.
"""

import jax

gpu_form = jax.make_user_context(default_value=None)
"""`with gpu_form(True):` traces the GPU's form. It is part of the key under which `jax.jit` keeps a trace."""


def is_gpu_form() -> bool:
    """Where no form has been chosen, as in a user's own `jit`, it is that of JAX's default back end."""
    return jax.default_backend() != "cpu" if gpu_form.value is None else gpu_form.value
