"""Reading the text of a compiled program."""

import math
import re
from typing import NamedTuple

_HEADING = re.compile(r"(ENTRY )?%(\S+) .*\{$")
_INSTRUCTION = re.compile(r"\s+(ROOT )?%(\S+) = (.*?) ([a-z][\w-]*)\((.*?)\)(, .*)?$")
_ARRAY = re.compile(r"\b(pred|[a-z]+(\d+)\w*)\[([\d,]*)\]")


class Instruction(NamedTuple):
    name: str
    shape: str
    opcode: str
    arguments: str
    attributes: str
    is_root: bool

    @property
    def operands(self):
        return re.findall(r"%([\w.-]+)", self.arguments)

    @property
    def elements(self):
        return sum(elements for elements, _ in self._arrays())

    @property
    def bytes(self):
        return sum(elements * size for elements, size in self._arrays())

    def called(self, attribute):
        """The names of the computations that an attribute such as `body` gives."""
        found = re.search(rf", {attribute}=(\{{.*?\}}|%[\w.-]+)", self.attributes)
        return re.findall(r"%([\w.-]+)", found[1]) if found else []

    def _arrays(self):
        """The number of elements, and the bytes in each, of every array in the result."""
        for _, bits, sizes in _ARRAY.findall(self.shape):
            yield math.prod(int(size) for size in sizes.split(",") if size), int(bits or 8) / 8


class Module(NamedTuple):
    computations: dict[str, dict[str, Instruction]]  # An instruction comes after its operands.
    entry: str


def parse(text):
    computations, entry, current = {}, None, None
    for line in text.splitlines():
        if heading := _HEADING.match(line):
            current = computations[heading[2]] = {}
            entry = heading[2] if heading[1] else entry
        elif line.startswith("}"):
            current = None
        elif current is not None and line.strip():
            if not (found := _INSTRUCTION.match(line)):
                raise ValueError(f"cannot read the instruction {line.strip()[:200]!r}")
            root, name, shape, opcode, arguments, attributes = found.groups("")
            current[name] = Instruction(name, shape, opcode, arguments, attributes, bool(root))
    return Module(computations, entry)
