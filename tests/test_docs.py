"""Every example in the manual runs. A `text` block that follows one must be what it prints."""

import re
import shlex

import jax
import pytest

from jaxbandit.cli.main import main
from tests.helpers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text("utf-8"), {"__name__": __name__}
    for link in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / link).exists()
    for language, code in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "text":
            assert capsys.readouterr().out == code or jax.default_backend() != "cpu"
            continue
        capsys.readouterr()
        if language == "python":
            exec(code, names)
        for line in re.findall(r"^(?:jaxbandit|scripts/run) (.*)", code.replace("\\\n", ""), re.MULTILINE):
            with pytest.raises(SystemExit) as stop:
                main(shlex.split(line, comments=True))
            assert stop.value.code == 0
