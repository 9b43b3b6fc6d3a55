"""Compiled programs outlive the process, and no state of their cache changes a figure or stops a run."""

import os

import pytest

import jaxbandit as jb
from tests.helpers import run_python

# Each `attempt` stands for a new process, since nothing compiled is left in memory.
PRELUDE = """
import os, warnings
from pathlib import Path
import jax, numpy as np
from jaxbandit import compiling, persisting
warnings.simplefilter("error")
folder, hits = Path(os.environ["XDG_CACHE_HOME"], "jaxbandit", "programs"), []
jax.monitoring.register_event_listener(lambda event, **_: hits.extend([event] * event.endswith("cache_hits")))
def entries(folder=folder):
    return sorted(folder.glob("*-cache"))
def attempt(size=3):
    jax.clear_caches(), compiling._jitted.cache_clear(), hits.clear()
    persisting._cache = persisting._Cache()
    ones, before = np.ones(size, np.float32), dict(jax.config.values)
    assert compiling.compiled(jax.numpy.negative, ones, "cpu")(ones).tolist() == [-1] * size
    assert dict(jax.config.values) == before
    return "found" if hits else "compiled"
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("JAX_") and "CACHE" in name]:
        monkeypatch.delenv(name)
    return lambda code, **environment: run_python(code, XDG_CACHE_HOME=str(tmp_path / "cache"), **environment)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no XDG_CACHE_HOME")
def test_the_cache_is_confined_bounded_and_mends_itself(run):
    run(
        PRELUDE
        + """
assert [attempt(), attempt()] == ["compiled", "found"] and folder.stat().st_mode & 0o077 == 0

jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
jax.jit(jax.numpy.sin)(1.0)
(entry,) = entries()

for damage in (b"", entry.read_bytes()[:-9], entry.read_bytes()[:99] + b"?" + entry.read_bytes()[100:]):
    entry.write_bytes(damage)
    assert [attempt(), attempt()] == ["compiled", "found"]

entry.write_bytes(b"")
entry.with_suffix(".crc").unlink()
assert [attempt(), attempt(), attempt()] == ["compiled", "compiled", "found"]

persisting.with_cache(lambda: jax.config.update("jax_compilation_cache_max_size", 12345))
assert jax.config.values["jax_compilation_cache_max_size"] == 12345
jax.config.update("jax_compilation_cache_max_size", -1)

persisting.MOST_BYTES = int(2.5 * entry.stat().st_size)
assert [attempt(size) for size in (4, 5, 6)] == ["compiled"] * 3 and len(entries()) == 2

os.environ["XDG_CACHE_HOME"] = str(entries()[0])  # No folder can be made inside a file.
assert [attempt(), attempt()] == ["compiled"] * 2

own = folder.parent / "own"
jax.config.update("jax_compilation_cache_dir", str(own))
assert [attempt(), attempt()] == ["compiled", "found"] and len(entries(own)) == 1

persisting.reset_cache()
jax.config.update("jax_enable_compilation_cache", False)
assert attempt() == "compiled"
"""
    )


@pytest.mark.skipif(os.name == "nt", reason="Windows has no XDG_CACHE_HOME")
def test_a_second_process_compiles_nothing_for_another_problem_of_the_same_shape(run, tmp_path):
    code = """
import jax, jaxbandit as jb
events = []
jax.monitoring.register_event_listener(lambda event, **_: events.append(event.rpartition("/")[2]))
print(jb.error_probability(jb.Problem(jb.Bernoulli({})), jb.Uniform(), rounds=30, trials=99).records)
print(events.count("cache_misses"), events.count("cache_hits"))
"""
    assert run(code.format([0.2, 0.4])).endswith("\n1 0\n")
    from_the_cache = run(code.format([0.5, 0.3]))
    assert from_the_cache.endswith("\n0 1\n") and len(list(tmp_path.rglob("*-cache"))) == 1
    problem = jb.Problem(jb.Bernoulli([0.5, 0.3]))
    assert from_the_cache.startswith(str(jb.error_probability(problem, jb.Uniform(), rounds=30, trials=99).records))
