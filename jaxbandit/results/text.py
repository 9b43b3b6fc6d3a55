"""Records as text: for a terminal, a notebook or a pipe."""

import csv
import io
import json
from html import escape
from typing import Any

from rich.cells import cell_len

Records = list[dict[str, Any]]

_DIGITS = {
    "stderr": 2,
    "error": 4,
    "low": 4,
    "high": 4,
    "simple_regret": 3,
    "effective": 1,
    "share_lost": 3,
    "chance_best": 3,
}
_DIGITS |= dict.fromkeys(["difference", "difference_low", "difference_high"], 3)


def aligned(records: Records, most: int | None = None) -> str:
    """Columns padded with spaces: text to the left, numbers to the right."""
    lines = _cells(records, most)
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    left = [isinstance(value, str) for value in records[0].values()]

    def pad(cell: str, width: int, to_left: bool) -> str:
        spaces = " " * (width - cell_len(cell))
        return cell + spaces if to_left else spaces + cell

    return "\n".join("  ".join(map(pad, line, widths, left)).rstrip() for line in lines)


def html(records: Records, most: int, caption: str) -> str:
    head, *body = _cells(records, most)

    def line(cells: list[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    rows = "".join(line(cells, "td") for cells in body)
    return f"<table><thead>{line(head, 'th')}</thead><tbody>{rows}</tbody></table><p>{escape(caption)}</p>"


def as_csv(records: Records) -> str:
    """Full precision. Text that a spreadsheet would run as a formula gets an apostrophe in front."""

    def inert(value: Any) -> Any:
        return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value

    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows([records[0], *(map(inert, one.values()) for one in records)])
    return out.getvalue().removesuffix("\n")


def as_json(records: Records) -> str:
    """JSON has no NaN, so a figure that is undefined is null."""
    plain = [{column: None if value != value else value for column, value in one.items()} for one in records]
    return json.dumps(plain, indent=1, ensure_ascii=False, default=str)


def _cells(records: Records, most: int | None) -> list[list[str]]:
    """The header, then the rows; of more than `most`, only the first and last."""
    lines = [[_cell(column, value) for column, value in record.items()] for record in records]
    if most is not None and len(lines) > most:
        lines[most // 2 : -most // 2] = [["..."] * len(records[0])]
    return [list(records[0]), *lines]


def _cell(column: str, value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, tuple):
        return " ".join(f"{item:.2g}" if isinstance(item, float) else str(item) for item in value)
    if isinstance(value, float):
        digits = _DIGITS.get(column, 6)
        return f"{value:,.0f}" if 10**digits <= abs(value) < 1e15 else f"{value:,.{digits}g}"
    return f"{value:,}" if type(value) is int else str(value)
