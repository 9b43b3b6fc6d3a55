"""What a command has finished reaches the user, safely, whatever else fails."""

import errno
import io
import json
import sys
from unittest import mock

import pytest

import jaxbandit as jb
from jaxbandit.paper import xia2017

PROBLEM = "--reward-means .3,.6,.2 --cost-means .5,.4,.3"
ERROR = f"error {PROBLEM} -m se --rounds 30 --trials 64"
NASTY = "a\x1b[2J\n\x9b\u202eé"


def full_disk():
    return mock.patch("os.fsync", side_effect=OSError(errno.ENOSPC, "No space left on device"))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    "line",
    [
        ERROR,
        f"regret {PROBLEM} -m uniform --rounds 30 --trials 64",
        f"tune {PROBLEM} -m epsilon-first --budget 30 --trials 256",
    ],
    ids=lambda line: line.split()[0],
)
def test_a_full_disk_costs_neither_the_table_nor_the_old_files(cli, tmp_path, line):
    line = f"{line} --out {tmp_path}/a.json --plot {tmp_path}/a.png"
    (_, table, _), before = cli(line), contents(tmp_path)
    with full_disk():
        status, out, err = cli(line)
        assert cli(f"plot {tmp_path}/a.json --plot {tmp_path}/a.png")[:2] == (2, table)
    assert (status, out, contents(tmp_path)) == (2, table, before) and len(before) == 2
    assert "a.json, which is left" in err.splitlines()[-1] and "a.png, which is left" in err.splitlines()[-1]


def test_a_closed_pipe_does_not_cost_the_files(cli, tmp_path):
    with mock.patch.object(sys.stdout, "write", side_effect=BrokenPipeError("closed")):
        cli(f"{ERROR} --out {tmp_path}/a.json --plot {tmp_path}/a.svg")
    assert set(contents(tmp_path)) == {"a.json", "a.svg"}


@pytest.mark.parametrize("suffix", ["png", "pdf", "svg"])
def test_a_plot_replaces_a_picture_and_nothing_else(cli, tmp_path, suffix):
    line = f"{ERROR} --plot {tmp_path}/a.{suffix}"
    assert cli(line)[0] == cli(line)[0] == 0
    (tmp_path / f"a.{suffix}").write_text("arm,reward\n")
    status, out, err = cli(line)
    assert (status, out, contents(tmp_path)) == (2, "", {f"a.{suffix}": b"arm,reward\n"}) and "picture" in err


def test_a_checkpoint_that_cannot_be_written_is_one_line_beside_the_table(cli, tmp_path):
    line, table = f"{ERROR} --format csv --checkpoint {tmp_path}/c", cli(f"{ERROR} --format csv")[1]
    cli(f"{line} --trials 32")
    with full_disk():
        status, out, err = cli(line)
    assert (status, out, err.count("\n")) == (0, table, 1) and err.startswith("jaxbandit: warning: the checkpoint")
    cli(line)
    with full_disk():
        assert cli(line) == (0, table, "")


def test_paper_prints_its_summary_and_spoils_no_file(cli, tmp_path, monkeypatch):
    result = jb.regret(jb.Problem(jb.Bernoulli([0.5, 0.25])), jb.Uniform(), rounds=10, trials=10)
    monkeypatch.setattr(xia2017, "run", lambda **options: {"a": result})
    monkeypatch.setattr(xia2017, "summaries", lambda results: {"regrets": [{"finding": "none"}]})
    line = f"paper --which 2017 --out {tmp_path}"
    assert cli(line)[0] == cli(line)[0] == 0
    before = contents(tmp_path)
    with full_disk():
        assert cli(line)[:2] == (2, "finding\nnone\n") and contents(tmp_path) == before
    (tmp_path / "panel-a.csv").write_text("arm,reward\n")
    (tmp_path / "regrets.csv").unlink()
    assert cli(line)[:2] == (2, "finding\nnone\n") and contents(tmp_path) == before | {"panel-a.csv": b"arm,reward\n"}


@pytest.mark.parametrize("form", ["table", "csv", "json"])
def test_a_label_cannot_steer_the_terminal(cli, form):
    with mock.patch.object(sys.stdout, "isatty", return_value=True):
        out = cli(f"error {PROBLEM} -m 'se:label={NASTY}' --rounds 30 --trials 64 --format {form}")[1]
    assert all(map(str.isprintable, out.split("\n"))) and "é" in out
    assert json.loads(out)[0]["mechanism"] == NASTY if form == "json" else out.count("\n") == 2


def test_neither_can_a_log_or_an_error(cli, tmp_path):
    rows = [f'"{NASTY}",1', f'"{NASTY}",0', "b,1", "b,0", f'"rare{NASTY}",1']
    (tmp_path / "log.csv").write_text("\n".join(["arm,reward", *rows]), "utf-8")
    options = f"--log {tmp_path}/log.csv --arm arm --reward reward --min-rows 2"
    status, _, err = cli(f"error {options} -m 'se:label={NASTY}' --rounds 1")
    assert status == 2 and all(map(str.isprintable, err.split("\n"))) and err.count(r"a\x1b[2J\n") >= 2


@pytest.mark.parametrize("form", ["table", "json"])
def test_a_label_that_stdout_cannot_encode_does_not_cost_the_table(cli, form):
    with mock.patch("sys.stdout", io.TextIOWrapper(written := io.BytesIO(), "ascii")):
        assert cli(f"error {PROBLEM} -m se:label=é --rounds 30 --trials 64 --format {form}")[0] == 0
        assert (rb'"\u00e9"' if form == "json" else rb"\xe9") in written.getvalue()
