import multiprocessing

import jax


def heading():
    return f"\njax {jax.__version__} on {jax.devices()[0].device_kind}, {multiprocessing.cpu_count()} cores"
