"""The devices of this machine."""

import jax

# The platforms whose programs take the form for a CPU. Any other is treated as a GPU.
_CPUS = ("cpu",)


def local_devices() -> list[jax.Device]:
    """Those that `jax.default_device` names, or else all of the default back end's."""
    chosen = jax.default_device.value
    return [chosen] if isinstance(chosen, jax.Device) else jax.local_devices(backend=chosen)


def is_gpu(device: jax.Device) -> bool:
    return device.platform not in _CPUS


def cores() -> int:
    """Those that this process may use, within its affinity and a container's CPU quota."""
    import loky  # Importing it patches multiprocessing, which importing jaxbandit must not do.

    return loky.cpu_count()
