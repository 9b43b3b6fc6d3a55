import shlex

import pytest

from jaxbandit.cli.main import main


@pytest.fixture
def cli(capsys):
    def run(line):
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        return stop.value.code, *capsys.readouterr()

    return run
