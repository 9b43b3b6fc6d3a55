import signal
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

import jaxbandit as jb
from tests.helpers import ROOT, reference_problem, run_python

TINY = reference_problem("tiny")


@pytest.mark.parametrize(
    ("family", "mechanism"),
    [("bernoulli", jb.SuccessiveElimination()), ("beta", jb.Uniform()), ("beta", jb.RCB(eta=[1, 16]))],
    ids=repr,
)
def test_chunk_size_and_workers_change_no_figure(family, mechanism):
    problem = reference_problem("dear-best", family, family)
    for trials, chunk_sizes in [(1, [1]), (2, [1, 2]), (17, [1, 16]), (1001, [1000, 13])]:
        expected = jb.error_probability(problem, mechanism, rounds=300, trials=trials)
        for chunk_size, workers in zip(chunk_sizes, (1, 3), strict=False):
            found = jb.error_probability(
                problem, mechanism, rounds=300, trials=trials, chunk_size=chunk_size, workers=workers
            )
            assert found.records == expected.records
            np.testing.assert_array_equal(found.pulls, expected.pulls)


def test_chunks_spread_over_several_devices():
    code = """
import jaxbandit as jb
from jaxbandit.runtime import runner
from tests.helpers import reference_problem
used, by_trial = set(), runner._by_trial
runner._by_trial = lambda runs: used.update(runs.choice.devices()) or by_trial(runs)
result = jb.error_probability(reference_problem("tiny"), jb.SuccessiveElimination(), rounds=50, trials=900)
print(len(used), result.records)
"""
    here = jb.error_probability(TINY, jb.SuccessiveElimination(), rounds=50, trials=900)
    assert run_python(code, JAX_NUM_CPU_DEVICES="3", JAX_PLATFORMS="cpu").strip() == f"3 {here.records}"


def test_host_memory_does_not_grow_with_the_trials():
    def peak(trials):
        tracemalloc.start()
        jb.error_probability(TINY, jb.Uniform(), rounds=30, trials=trials, chunk_size=10_000, workers=1)
        return tracemalloc.get_traced_memory()[1], tracemalloc.stop()

    peak(10_000)
    assert peak(10**7)[0] < 1.5 * peak(10**5)[0]


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
@pytest.mark.parametrize(
    "study",
    [
        "--problem xia2016-10 -m rcb",
        "--problem xia2016-10-beta -m se",
        f"--reward-means {'.5,' * 9999}.5 -m uniform",
        None,
    ],
    ids=["merge", "pulls", "binomials", "simulate"],
)
def test_ctrl_c_reaches_into_a_long_chunk(study):
    code = f"""
import signal
from jaxbandit.cli.main import main
from jaxbandit.runtime.runner import Runner
signal.signal(signal.SIGINT, signal.default_int_handler)
def loud(self, first, paused, call=Runner.call):
    if paused is not None:
        print(flush=True)
    return call(self, first, paused)
Runner.call = loud
if {study is None}:
    import jaxbandit as jb
    try:
        jb.simulate(jb.catalog.xia2016(), jb.UCBBV2(), rounds=1e9)
    except KeyboardInterrupt:
        raise SystemExit(130)
main("error {study} --rounds 1e9 --trials 1e6".split())
"""
    with subprocess.Popen(
        [sys.executable, "-c", code], cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as run:
        try:
            assert run.stdout.readline() == b"\n"
            run.send_signal(signal.SIGINT)
            assert b"Traceback" not in run.communicate(timeout=60)[1]
            assert run.returncode == 130
        finally:
            run.kill()


def test_the_progress_bar_goes_to_stderr_and_only_when_wanted(capsys):
    jb.error_probability(TINY, jb.Uniform(), rounds=30, trials=9)
    assert capsys.readouterr() == ("", "")
    jb.error_probability(TINY, jb.Uniform(), rounds=30, trials=9, progress=True)
    out, err = capsys.readouterr()
    assert not out and "100%" in err and "left" in err
