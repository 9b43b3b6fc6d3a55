"""Checkpoints and executors."""

import errno
import json
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from unittest import mock

import jax
import pytest

import jaxbandit as jb
from jaxbandit.cli.main import main
from jaxbandit.estimate import chunks
from jaxbandit.estimate.fingerprint import describe
from jaxbandit.mechanisms.registry import BUILT_IN
from jaxbandit.results import files
from tests.helpers import ROOT, reference_problem, run_python

TINY, SE = reference_problem("tiny"), jb.SuccessiveElimination()
LINE = "error --reward-means .3,.6,.2 --cost-means .5,.4,.3 -m se --rounds 30 --format json"


def run(mechanism=SE, problem=TINY, **options):
    return jb.error_probability(problem, mechanism, **{"rounds": 30, "trials": 640, "chunk_size": 64} | options).records


def trials_done(path):
    return (
        sum(stop - start for start, stop in json.loads(path.read_text())["content"]["done"][0]) if path.exists() else 0
    )


def test_more_trials_reuse_those_done(tmp_path):
    options = {"rounds": [30, 60], "baseline": jb.Uniform()}
    run(checkpoint=tmp_path / "c", trials=320, **options)
    with mock.patch.object(chunks, "Chunk", wraps=chunks.Chunk) as made:
        resumed = run(checkpoint=tmp_path / "c", **options)
    assert [call.args[2] for call in made.call_args_list] == list(range(320, 640, 64))
    assert resumed == run(**options) == run(checkpoint=tmp_path / "c", **options)


def test_a_killed_process_resumes_and_holds_its_checkpoint_while_it_lives(tmp_path):
    path = tmp_path / "c"
    command = [sys.executable, "-m", "jaxbandit", *f"{LINE} --trials 1e12 --chunk-size 640 --checkpoint {path}".split()]
    with subprocess.Popen(command, cwd=ROOT) as process:
        try:
            while not trials_done(path):
                assert process.poll() is None
                time.sleep(0.05)
            with pytest.raises(ValueError, match="in use by another process"):
                run(checkpoint=path)
        finally:
            process.kill()
    options = {"trials": trials_done(path) + 50_000, "chunk_size": None}
    assert run(checkpoint=path, **options) == run(**options)


def test_a_full_disk_loses_nothing_that_was_written(tmp_path):
    run(checkpoint=tmp_path / "c", trials=128)
    with (
        mock.patch("os.fsync", side_effect=[None, OSError(errno.ENOSPC, "full")]),
        pytest.raises(OSError, match="full"),
    ):
        run(checkpoint=tmp_path / "c")
    assert trials_done(tmp_path / "c") == 128 and run(checkpoint=tmp_path / "c") == run()


def staying(arm):
    class Stay(jb.Mechanism):
        def step(self, state, stats, bits, task):
            return state, arm

    return Stay()


def test_another_studys_checkpoint_is_refused_and_left_untouched(tmp_path):
    path = tmp_path / "c"
    assert run(staying(0), checkpoint=path) == run(staying(0), checkpoint=path)
    before = path.read_bytes()
    for change, words in [
        ({"seed": 1}, "seeds differ"),
        ({"rounds": 31}, "horizons differ"),
        ({"tolerance": 0.1}, "kinds of estimate differ"),
        ({"problem": jb.catalog.random(3)}, "problems differ"),
        ({"mechanism": staying(1)}, "sources of the mechanisms differ"),
        ({"trials": 64}, "already goes up to 640"),
    ]:
        with pytest.raises(ValueError, match=words):
            run(**{"mechanism": staying(0), "checkpoint": path} | change)
        assert path.read_bytes() == before
    path.write_bytes(before[:-9])
    with pytest.raises(ValueError, match="damaged"):
        run(staying(0), checkpoint=path)
    assert path.read_bytes() == before[:-9]


def test_a_process_pool_gives_the_same_table_for_a_class_that_it_cannot_import(tmp_path):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert run(staying(1), executor=pool, checkpoint=tmp_path / "c") == run(staying(1))


def test_only_a_few_parcels_are_in_flight():
    class Counting(ThreadPoolExecutor):
        def submit(self, *arguments):
            waiting.append(sum(not future.done() for future in futures))
            futures.append(super().submit(*arguments))
            return futures[-1]

    futures, waiting = [], []
    with Counting(1) as pool:
        run(executor=pool, workers=1)
    assert len(futures) == 10 and max(waiting) <= 1


def test_a_dask_cluster_that_loses_a_worker_gives_the_same_table(capsys):
    distributed = pytest.importorskip("distributed")

    class Killer(distributed.SchedulerPlugin):
        def transition(self, key, start, finish, *arguments, **details):
            finished.extend([key] * (finish == "memory"))
            if len(finished) == 5 and finish == "memory":
                os.kill(victim, signal.SIGKILL)

    finished, options = [], {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **options) as cluster:
        victim = cluster.workers[0].pid
        cluster.scheduler.add_plugin(Killer())
        with pytest.raises(SystemExit, match="0"):
            main(f"{LINE} --trials 6400 --chunk-size 64 --scheduler {cluster.scheduler_address}".split())
        assert cluster.workers[0].pid != victim and len(finished) >= 100
    assert json.loads(capsys.readouterr().out) == run(trials=6400)


def test_a_fingerprint_sees_defaults_data_and_jitted_helpers():
    def rule(default=0, table=0, inside=0):
        settings, helper = {"c": table}, jax.jit(lambda n: n + inside)

        class Rule(jb.IndexMechanism):
            def index(self, stats, c=default):
                return helper(stats.pulls) + settings["c"] + c

        return json.dumps(describe(Rule))

    assert len({rule(), rule(), rule(default=1), rule(table=1), rule(inside=1)}) == 4


def test_fingerprints_are_the_same_in_another_process():
    code = "from jaxbandit.estimate.ledger import describe, files\nfrom jaxbandit.mechanisms.registry import BUILT_IN\n"
    here = files.digest([describe(cls) for cls in BUILT_IN.values()])
    assert run_python(f"{code}print(files.digest([describe(cls) for cls in BUILT_IN.values()]))").strip() == here


def test_out_never_replaces_a_checkpoint(tmp_path, capsys):
    run(checkpoint=tmp_path / "c.json")
    with pytest.raises(SystemExit, match="2"):
        main(f"{LINE} --out {tmp_path}/c.json".split())
    assert "is not a saved result" in capsys.readouterr().err and trials_done(tmp_path / "c.json") == 640
