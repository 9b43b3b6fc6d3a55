"""Seconds from Ctrl-C until a real process has exited, and Dask's workers are idle: `python -m benchmarks.interrupt`.

Give words to run only the cases whose names hold one of them. JAX's log of its compilations shows when to press.
"""

import os
import queue
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from benchmarks.report import compile_afresh

_SCRIPT = """
import multiprocessing, time
from concurrent.futures import ProcessPoolExecutor
import jax, jax.numpy as jnp, numpy as np
import jaxbandit as jb

class Slow(jb.Mechanism):
    def step(self, state, stats, bits, task):
        noise = jax.lax.fori_loop(0, 1_000, lambda _, x: jnp.sin(x + 1), bits.uniform())
        return state, (noise > 0.5).astype(jnp.int32)

class NoArm(jb.Mechanism):
    def step(self, state, stats, bits, task):
        return state, jnp.where(bits.uniform() < 1e-7, -2, 0)

ten, beta = jb.catalog.xia2016(), jb.Problem(jb.Beta([2, 3, 4], [4, 4, 4]), jb.Beta([3, 3, 3], [2, 3, 4]))
many = jb.Problem(jb.Bernoulli(np.linspace(0.1, 0.9, 10_000)))
seldom_dear = jb.Problem(jb.Bernoulli([0.5, 0.4]), jb.Discrete([1e-6, 1000], [[1 - 1e-6, 1e-6]] * 2))
spawn = multiprocessing.get_context("spawn")
"""


def script(code: str) -> list[str]:
    return [sys.executable, "-c", _SCRIPT + code]


def command(line: str) -> list[str]:
    return [sys.executable, "-m", "jaxbandit", *line.split()]


_RCB, _RCB_LINE = "jb.error_probability(ten, jb.RCB(eta=16), rounds=1e9", "error --problem xia2016-10 --rounds 1e9"
RUNNING = {
    "command, merge": command(f"{_RCB_LINE} -m rcb"),
    "command, phases": command("error --problem xia2016-10-beta --rounds 1e9 -m se"),
    "merge": script(f"{_RCB})"),
    "scan": script(f"{_RCB}, driver='scan')"),
    "epochs": script("jb.error_probability(ten, jb.AdaptiveRCB(), rounds=1e9)"),
    "streaks": script("jb.error_probability(ten, jb.MUCB(), rounds=1e9)"),
    "phases": script("jb.error_probability(beta, jb.SuccessiveElimination(), rounds=1e9)"),
    "batches": script("jb.error_probability(beta, jb.Auto(), rounds=1e9)"),
    "turns": script("jb.regret(beta, jb.Uniform(), budget=3e8)"),
    "retries": script("jb.error_probability(ten, jb.BudgetedThompson(), rounds=1e9)"),
    "10,000 arms, merge": script("jb.error_probability(many, jb.RCB(eta=16), rounds=1e9)"),
    "10,000 arms, streaks": script("jb.error_probability(many, jb.MUCB(), rounds=1e9)"),
    "10,000 arms, phases": script("jb.error_probability(many, jb.SuccessiveElimination(), rounds=1e9, trials=1e6)"),
    "10,000 arms, batches": script("jb.error_probability(many, jb.Auto(), rounds=1e9, trials=1e6)"),
    "3,000 horizons": script("jb.error_probability(ten, jb.RCB(eta=16), rounds=list(range(100, 3100)), trials=1e8)"),
    "200 values": script("jb.error_probability(ten, jb.RCB(eta=list(range(1, 201))), rounds=1e9)"),
    "trials far longer than guessed": script("jb.regret(seldom_dear, jb.RatioUCB(), budget=1, trials=1e6)"),
    "a step that names no arm": script("jb.error_probability(ten, NoArm(), rounds=1e9)"),
    "a slow step": script("jb.error_probability(ten, Slow(), rounds=1e9)"),
    "simulate": script("jb.simulate(ten, jb.RCB(eta=16), rounds=1e9)"),
    "trace": script("jb.trace(ten, Slow(), rounds=1e7)"),
    "importance": script("jb.error_probability(ten, jb.RCB(eta=16), rounds=1e6, method='importance')"),
    "process pool": script(f"with ProcessPoolExecutor(2, spawn) as pool: {_RCB}, executor=pool, workers=2)"),
}
COMPILING = {
    "compiling, command": command(_RCB_LINE),
    "compiling, script": script(f"{_RCB})"),
    "compiling, script, 10,000 arms": script("jb.error_probability(many, jb.SuccessiveElimination(), rounds=1e9)"),
    "compiling, trace": script("jb.trace(ten, jb.Auto(), rounds=1e6)"),
}
# The script lives on, as a notebook would, so its client is not closed for it.
_ON_DASK = f"""
import distributed
client = distributed.Client("ADDRESS")
try:
    {_RCB}, executor=client.get_executor(), workers=2)
except KeyboardInterrupt:
    time.sleep(5)
"""
DASK = {"Dask, command": command(f"{_RCB_LINE} -m rcb --scheduler ADDRESS"), "Dask, notebook": script(_ON_DASK)}

_BEGINS_TO_COMPILE = re.compile(r"MLIR module conversion jit\((resume|run_whole|_run)\)")
_HAS_COMPILED = re.compile(r"XLA compilation of jit\((resume|run_whole|_run)\)")
# After this long with nothing compiled, the calls have grown to their full length.
_SETTLING_SECONDS = 3


@contextmanager
def started(arguments: list[str], **variables: str) -> Iterator[tuple[subprocess.Popen[str], queue.Queue[str]]]:
    """A process in a group of its own, and the lines of its stderr, which end with an empty one."""
    environment, lines = os.environ | {"JAX_LOG_COMPILES": "1"} | variables, queue.Queue[str]()
    process = subprocess.Popen(
        arguments, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, process_group=0
    )

    def read() -> None:
        for line in process.stderr or ():
            lines.put(line)
        lines.put("")

    threading.Thread(target=read, daemon=True).start()
    try:
        yield process, lines
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def read_until(pattern: re.Pattern[str], lines: queue.Queue[str]) -> None:
    last = ""
    while not pattern.search(line := lines.get()):
        if not line:
            raise RuntimeError(f"the process ended early: {last}")
        last = line


def press(process: subprocess.Popen[str]) -> float:
    """Signal the whole group, as a terminal does, and return the time."""
    os.killpg(process.pid, signal.SIGINT)
    return time.perf_counter()


def until_exit(process: subprocess.Popen[str]) -> str:
    pressed = press(process)
    try:
        status = process.wait(30)
    except subprocess.TimeoutExpired:
        return "still running after 30 s"
    return f"exited in {time.perf_counter() - pressed:.2f} s, with status {status}"


def while_running(arguments: list[str]) -> str:
    with started(arguments) as (process, lines):
        read_until(_HAS_COMPILED, lines)
        with suppress(queue.Empty):
            while lines.get(timeout=_SETTLING_SECONDS):
                pass
            return f"ended by itself, with status {process.wait()}"
        return until_exit(process)


def while_compiling(arguments: list[str]) -> str:
    with started(arguments, JAX_ENABLE_COMPILATION_CACHE="false") as (process, lines):
        read_until(_BEGINS_TO_COMPILE, lines)
        time.sleep(0.1)
        return until_exit(process)


def on_dask(arguments: list[str]) -> str:
    import distributed
    import psutil

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **options) as cluster:
        workers = [psutil.Process(nanny.pid) for nanny in cluster.workers.values()]

        def are_busy() -> bool:
            """Whether they use over a quarter of a core in the next tenth of a second."""
            before = sum(sum(worker.cpu_times()[:2]) for worker in workers)
            time.sleep(0.1)
            return sum(sum(worker.cpu_times()[:2]) for worker in workers) - before > 0.025

        with started([word.replace("ADDRESS", cluster.scheduler_address) for word in arguments]) as (process, _):
            # By this many turns, both workers have compiled.
            while cluster.scheduler.n_tasks < 30:
                if process.poll() is not None:
                    return f"ended by itself, with status {process.returncode}"
                time.sleep(0.1)
            time.sleep(0.1)
            pressed = last_busy = press(process)
            exited = ""
            while time.perf_counter() < pressed + 4:
                if are_busy():
                    last_busy = time.perf_counter()
                if not exited and process.poll() is not None:
                    exited = f"; exited in {time.perf_counter() - pressed:.1f} s, with status {process.returncode}"
            return f"workers idle in {last_busy - pressed:.1f} s{exited}"


if __name__ == "__main__":
    # A shell's background job ignores SIGINT, and its children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    compile_afresh()
    for cases, measure in [(RUNNING, while_running), (COMPILING, while_compiling), (DASK, on_dask)]:
        for name, arguments in cases.items():
            if any(word in name for word in sys.argv[1:] or [""]):
                print(f"{name:32}{measure(arguments)} (load {os.getloadavg()[0]:.1f})", flush=True)
