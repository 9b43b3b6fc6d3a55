import ast
from functools import cached_property
from types import FunctionType

import jaxbandit as jb
from tests.helpers import ROOT, run_python

LAYERS = ["cli", "paper", "planning", "estimate", "results", "runtime", "drivers", "scan", "logs", "theory"]
LAYERS += ["mechanisms", "problems", "kernels"]


def test_importing_changes_nothing_global_and_loads_nothing_heavy():
    run_python("""
import os, sys
import jaxbandit.cli.main
assert "jax" not in sys.modules
import jax, numpy
def everything():
    return dict(os.environ), dict(jax.config.values), numpy.random.get_state()[1].tolist()
before = everything()
from jaxbandit import *
assert everything() == before
assert not {"pandas", "matplotlib", "optax"} & set(sys.modules)
""")


def test_imports_point_down_the_layers():
    for depth, layer in enumerate(LAYERS):
        for path in (ROOT / "jaxbandit" / layer).rglob("*.py"):
            modules = {
                node.module for node in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(node, ast.ImportFrom)
            }
            assert not {module.split(".")[1] for module in modules if module.startswith("jaxbandit.")} & set(
                LAYERS[:depth]
            )


def test_every_public_name_has_a_docstring_and_a_place_in_the_reference():
    reference = (ROOT / "docs" / "reference.md").read_text("utf-8")
    for name in jb.__all__:
        assert getattr(jb, name).__doc__
        assert f"jb.{name}" in reference
    for name in jb.theory.__all__:
        assert f"`{name}`" in reference
    for owner in (jb.theory, jb.catalog, jb.testing, jb.Result, jb.Problem, jb.Stats, jb.Bits, jb.Mechanism):
        for name, member in vars(owner).items():
            is_code = isinstance(member, FunctionType | staticmethod | property | cached_property)
            assert name.startswith("_") or not is_code or member.__doc__, f"{owner.__name__}.{name}"
