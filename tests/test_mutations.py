"""Damaged input gives an answer or a clear error, and never another exception."""

import traceback
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxbandit as jb
from jaxbandit.cli import parse
from jaxbandit.estimate.study import plan_study
from tests.helpers import ROOT, reference_problem

DATA = ROOT / "tests" / "data"
BITS = [
    b"",
    *(bytes([one]) for one in b",;\t\n\r\"' .:=-+e09%\0\xff[{"),
    b"nan",
    b"inf",
    b"1e999",
    b"true",
    "é".encode(),
]


@st.composite
def mutated(draw, originals):
    text = draw(st.sampled_from(originals))
    for _ in range(draw(st.integers(1, 4))):
        start = draw(st.integers(0, len(text)))
        end = start + draw(st.sampled_from([0, 1, 1, 3, 20, 10**6]))
        text = text[:start] + draw(st.sampled_from([*BITS, text[start:end] * 2])) + text[end:]
    return text


@contextmanager
def answer_or_own_words():
    """A refusal must be raised by jaxbandit itself, and not escape from a library."""
    try:
        yield
    except (ValueError, TypeError) as error:
        last = traceback.extract_tb(error.__traceback__)[-1]
        assert Path(last.filename).is_relative_to(Path(jb.__file__).parent) and last.line.startswith("raise "), error


@settings(max_examples=300)
@given(mutated([(DATA / "logs" / name).read_bytes() for name in ("clean.csv", "spreadsheet-export.csv")]))
def test_a_mutated_log(tmp_path, text):
    (tmp_path / "log.csv").write_bytes(text)
    with answer_or_own_words():
        problem = jb.read_log(tmp_path / "log.csv", arm="keyword", reward="clicks", cost="spend")
        assert np.isfinite(problem.ratios).all() and (problem.ratios >= 0).all()


@settings(max_examples=300)
@given(mutated([(DATA / "saved" / "result-1.json").read_bytes()]))
def test_a_mutated_result_is_refused_or_unchanged(tmp_path, text):
    (tmp_path / "result.json").write_bytes(text)
    with answer_or_own_words():
        assert repr(jb.load(tmp_path / "result.json")) == repr(jb.load(DATA / "saved" / "result-1.json"))


SPECS = (
    b"rcb:eta=1,4:label=mine",
    b"halving:reuse=false",
    b"sar:top=2",
    b"top-two:batches=10",
    b"budget-ucb:alpha=1,min-cost=.1",
)


@settings(max_examples=500)
@given(mutated([*SPECS, b"tests.plain:PlainUniform"]))
def test_a_mutated_mechanism(text):
    with answer_or_own_words():
        study = plan_study(reference_problem("tiny"), parse.mechanism(text.decode(errors="replace")), 100, None)
        assert all(job.work > 0 for job in study.jobs)
