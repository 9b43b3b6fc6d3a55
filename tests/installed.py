"""For scripts/test-wheel: run the README against an installed package, with nothing of the clone on the path."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import jaxbandit

if __name__ == "__main__":
    package, readme = Path(jaxbandit.__file__).parent, Path(sys.argv[1]).read_text("utf-8")
    assert package.is_relative_to(sys.prefix) and (package / "py.typed").exists()
    (line,) = re.findall(r"^scripts/run (.*)", readme, re.M)
    code = "\n".join(re.findall(r"```python\n(.*?)```", readme, re.S))
    shown = subprocess.check_output([Path(sys.executable).with_name("jaxbandit"), *shlex.split(line)], text=True)
    assert "SuccessiveElimination" in shown
    exec(code, names := {})
    assert names["result"].table.error.between(0, 1).all()
    print(f"The README runs against {package}")
