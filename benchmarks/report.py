"""What every report says about the machine."""

import resource
import sys

import jax

from jaxbandit.runtime.devices import cores


def heading():
    return f"\njax {jax.__version__} on {jax.devices()[0].device_kind}, {cores()} cores"


def peak_megabytes():
    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
