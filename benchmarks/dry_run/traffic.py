"""The bytes that a launch reads and writes.

Each operand is read once and each result is written once, whether from the card's memory or from its cache. But a
gather or a slice reads only as many elements as it gives, and never more than the whole array. A scatter or a
dynamic-update-slice works in place: it writes only as many elements as it is given, which a scatter also reads.
"""

from collections import defaultdict

_SELECTS = {"gather", "slice", "dynamic-slice"}
# The place, among its operands, of the values that it writes.
_UPDATES = {"scatter": -1, "dynamic-update-slice": 1}


def bytes_moved(launch, computation, module):
    """For an instruction of this computation."""
    if launch.opcode != "fusion":
        operands = (computation[name].bytes * share for name, share in _reads(launch, computation, 1))
        return sum(operands) + _written(launch, computation)
    fused = module.computations[launch.called("calls")[0]]
    (root,) = (one for one in fused.values() if one.is_root)
    shares, total = defaultdict(float, {root.name: 1}), _written(root, fused)
    for instruction in reversed(fused.values()):
        share = min(shares[instruction.name], 1)
        total += instruction.bytes * share if instruction.opcode == "parameter" else 0
        for name, needed in _reads(instruction, fused, share):
            shares[name] += needed
    return total


def _reads(instruction, computation, share):
    """The share of each operand that is read to make this share of the result."""
    shares = [share] * len(instruction.operands)
    if instruction.opcode in _SELECTS:
        shares[0] = min(share * instruction.elements / computation[instruction.operands[0]].elements, 1)
    elif instruction.opcode in _UPDATES:
        shares[0] = _updated_share(instruction, computation) if instruction.opcode == "scatter" else 0
    return zip(instruction.operands, shares, strict=True)


def _written(result, computation):
    if result.opcode == "tuple":
        return sum(_written(computation[name], computation) for name in result.operands)
    if result.opcode == "bitcast":
        return _written(computation[result.operands[0]], computation)
    return result.bytes * (_updated_share(result, computation) if result.opcode in _UPDATES else 1)


def _updated_share(instruction, computation):
    array, updates = (computation[instruction.operands[place]] for place in (0, _UPDATES[instruction.opcode]))
    return min(updates.elements / array.elements, 1)
