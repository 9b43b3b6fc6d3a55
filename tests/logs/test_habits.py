"""A clean table, saved with any mix of habits, gives the clean result or a clear error, and never another figure."""

import csv
import gzip
import io
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxbandit as jb

NAMES = ["kites", "Total Wine", "007", "NA", "café, noir", 'say "hi"', "a: b", "yoyos"]
# The decimal mark, the mark between groups of digits, and whether the groups are lakhs.
STYLES = [(".", "", False), (".", ",", False), (".", ",", True), (",", ".", False), (",", "\u00a0", False)]
HABITS = st.fixed_dictionaries(
    {
        "sep": st.sampled_from(",;\t|"),
        "style": st.sampled_from(STYLES),
        "money": st.sampled_from(["{}", "${}", "R$ {}", "{} €", "{} kr", "USD {}"]),
        "zero": st.sampled_from(["0", "", " --"]),
        "title": st.sampled_from([[], [["Campaign report"], ["1 March, 2031"]], [["ad report"], []]]),
        "label": st.sampled_from(["Total", "Total: Account", "Gesamt: Konto", "Kokku: konto", "Kokku", ""]),
        "label_column": st.sampled_from([0, 2]),
        "totals": st.sampled_from(["none", "last", "first", "twice", "by day"]),
        "footer": st.sampled_from([[], [[], ["©2031 Example Corp."]], [["Figures may be revised later"]]]),
        "prompt": st.sampled_from(["on", "Pick one:\nred, green; or\tblue", "x\r\n\r\ny"]),
        "gaps": st.booleans(),
        "case": st.sampled_from([str.lower, str.upper, str.title]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "newline": st.sampled_from(["\n", "\r\n"]),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
        "suffix": st.sampled_from([".csv", ".csv", ".csv", ".csv.gz", ".xlsx", ".parquet"]),
        "damage": st.sampled_from([None, None, None, "short", "shifted", "long"]),
    }
)


@st.composite
def tables(draw):
    arms = draw(st.lists(st.sampled_from(NAMES), min_size=2, max_size=4, unique=True))
    days, rng = draw(st.integers(2, 4)), np.random.default_rng(draw(st.integers(0, 999)))
    size, most = len(arms) * days, draw(st.sampled_from([4, 3000, 500_000]))
    clicks, cents = rng.integers(0, most, size) * (rng.random(size) < 0.85), rng.integers(1, 100 * most, size)
    day = np.tile([f"2031-03-0{number + 1}" for number in range(days)], len(arms))
    return pd.DataFrame({"ad": np.repeat(arms, days), "day": day, "clicks": clicks, "cents": cents})


def spelled(number, places, style):
    decimal, group, lakhs = style
    whole, _, fraction = f"{number:.{places}f}".partition(".")
    whole = re.sub(r"(?<=\d)(?=(\d\d)*\d{3}$)" if lakhs else r"(?<=\d)(?=(\d{3})+$)", group, whole)
    return whole + (decimal + fraction) * bool(places)


def rows_of(table, habits):
    def cells(ad, day, state, clicks, cents):
        cost = habits["money"].format(spelled(cents / 100, 2, habits["style"]))
        return [ad, day, state, spelled(clicks, 0, habits["style"]) if clicks else habits["zero"], cost, "7"]

    def total(day, part):
        row = cells("", day, "", part.clicks.sum(), part.cents.sum())
        row[habits["label_column"]] = habits["label"]
        return row

    rows = [cells(ad, day, habits["prompt"], clicks, cents) for ad, day, clicks, cents in table.to_numpy()]
    rows[1] = {
        None: rows[1],
        "short": rows[1][:2] + rows[1][3:],
        "shifted": [*rows[1][:2], *rows[1][3:], ""],
        "long": [*rows[1][:4], "5", *rows[1][4:]],
    }[habits["damage"]]
    grand, daily = [total("", table)], [total(day, part) for day, part in table.groupby("day")]
    kinds = {"none": rows, "last": rows + grand, "first": grand + rows, "twice": rows + grand * 2}
    rows = kinds.get(habits["totals"], rows + daily)
    rows = [one for row in rows for one in [row, []][: 1 + habits["gaps"]]]
    return [
        *habits["title"],
        list(map(habits["case"], ["ad", "day", "state", "clicks", "cost", "rank"])),
        *rows,
        *habits["footer"],
    ]


def padded(rows):
    return [row + [""] * (6 - len(row)) for row in rows]


def saved(folder, rows, habits):
    path = folder / f"log{habits['suffix']}"
    if path.suffix == ".xlsx":
        pd.DataFrame(padded(rows)).to_excel(path, header=False, index=False)
    elif path.suffix == ".parquet":
        header, *body = rows[len(habits["title"]) :]
        pd.DataFrame(padded(body), columns=header).to_parquet(path)
    else:
        text = io.StringIO()
        options = {"delimiter": habits["sep"], "quoting": habits["quoting"], "lineterminator": habits["newline"]}
        csv.writer(text, **options).writerows(rows)
        data = text.getvalue().encode(habits["encoding"])
        path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    return path


@settings(max_examples=300)
@given(tables(), HABITS)
def test_any_mix_of_habits(tmp_path, table, habits):
    if habits["damage"] == "long" and habits["suffix"] in (".xlsx", ".parquet"):
        habits["damage"] = None  # One more number among numbers leaves no trace in a grid of cells.
    if habits["damage"]:
        table.loc[1, "clicks"] += 1  # Nor does a blank that moves from one column to another.
    path, options = (
        saved(tmp_path, rows_of(table, habits), habits),
        {"blank": None if habits["zero"] == "0" else "zero"},
    )

    def read():
        return jb.read_log(path, arm="ad", reward="clicks", cost="cost", **options)

    if habits["damage"]:
        with pytest.raises(ValueError, match=r"(line|row) \d+: (it has too|its cells look shifted|.* row of totals)"):
            read()
        return
    sums = table.groupby("ad", sort=False)[["clicks", "cents"]].sum()
    problem = read()
    assert problem.names == tuple(sums.index) and problem.reward.counts.sum() == len(table)
    np.testing.assert_allclose(problem.ratios, 100 * sums.clicks / sums.cents, rtol=1e-12)
