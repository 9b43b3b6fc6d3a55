"""Every example in the manual runs. A `text` block that follows one must be what it prints.

A trial's random words are the same everywhere, but `log`, `exp` and `sqrt` differ in the last bit between releases of
JAX and between devices. That changes an odd trial, which can carry a printed figure across a rounding boundary.
"""

import re
import shlex
from decimal import Decimal

import jax
import pytest

from jaxbandit.cli.main import main
from tests.helpers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FIGURE = re.compile(r"(?<![\w.])(-?\d+(?:,\d{3})*(?:\.\d*)?(?:e[-+]?\d+)?)")


def words(text):
    """Each line without its figures and its padding, which moves with their lengths."""
    return [re.findall(r"\w+|\S", FIGURE.sub("#", line)) for line in text.splitlines()]


def figures_apart(shown, printed):
    """The pairs of figures that differ by more than one unit in the last place. Tables drop trailing zeros, so that
    is the last place of the longer of the two."""
    apart = []
    for pair in zip(FIGURE.findall(shown), FIGURE.findall(printed), strict=True):
        first, second = (Decimal(figure.replace(",", "")) for figure in pair)
        unit = Decimal(10) ** min(first.as_tuple().exponent, second.as_tuple().exponent)
        if abs(first - second) > unit:
            apart.append(pair)
    return apart


@pytest.mark.parametrize(
    ("shown", "printed", "same"),
    [
        ("regret 17.84", "regret 17.83", True),
        ("a  0.217  9.99", "a 0.2171 10.00", True),
        ("[0.   -0.000] 3,147.07", "[0.01  0.001] 3,147.08", True),
        ("1.83e-04 and 1,000", "1.84e-04 and 999", True),
        ("regret 17.84", "regret 17.82", False),
        ("0.217", "0.2175", False),
        ("1.83e-04", "1.83e-05", False),
        ("0.033", "-0.033", False),
        ("33,727", "33,729", False),
        ("0.5 yes", "0.5 no", False),
        ("H1 0.5", "H2 0.5", False),
        ("0.5", "NaN", False),
        ("1 2", "1", False),
        ("1 2", "1\n2", False),
    ],
)
def test_figures_may_differ_by_one_unit_in_the_last_place_and_words_not_at_all(shown, printed, same):
    assert (words(shown) == words(printed) and not figures_apart(shown, printed)) == same


@pytest.mark.optimised
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text("utf-8"), {"__name__": __name__}
    apart = []
    for link in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / link).exists()
    for language, code in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "text":
            printed = capsys.readouterr().out.replace(f"run on {jax.devices()[0].device_kind}", "run on cpu")
            assert words(printed) == words(code)
            apart += figures_apart(code, printed)
            continue
        capsys.readouterr()
        if language == "python":
            exec(code, names)
        for line in re.findall(r"^(?:jaxbandit|scripts/run) (.*)", code.replace("\\\n", ""), re.MULTILINE):
            with pytest.raises(SystemExit) as stop:
                main(shlex.split(line, comments=True))
            assert stop.value.code == 0
    if apart and jax.default_backend() != "cpu":
        pytest.xfail(f"the manual's figures are a CPU's, and other hardware agrees only statistically: {apart}")
    assert not apart
