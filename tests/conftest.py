import gc
from pathlib import Path

import jax
import matplotlib
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
matplotlib.use("agg")

# Each compiled program keeps some hundreds of memory mappings, and Linux ends a process that has 65,530.
MAPPINGS, MOST_MAPPINGS = Path("/proc/self/maps"), 45_000


@pytest.fixture(autouse=True)
def room_to_compile():
    if MAPPINGS.exists() and MAPPINGS.read_bytes().count(b"\n") > MOST_MAPPINGS:
        jax.clear_caches()
        gc.collect()
