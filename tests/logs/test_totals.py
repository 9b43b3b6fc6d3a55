"""Which rows are totals, which are footers, and which only look like them."""

import numpy as np
import pandas as pd
import pytest

import jaxbandit as jb

HEADER = "ad,day,clicks,cost\n"
KITES, YOYOS = "kites,Mon,6,2.00\nkites,Tue,4,2.10\n", "yoyos,Mon,2,2.00\nyoyos,Tue,5,1.90\n"
ROWS = KITES + YOYOS


def read(folder, rows, **options):
    (folder / "log.csv").write_text(HEADER + rows, "utf-8")
    return jb.read_log(folder / "log.csv", **{"arm": "ad", "reward": "clicks", "cost": "cost"} | options)


@pytest.mark.parametrize(
    ("rows", "count"),
    [
        (ROWS + "Total,,17,8.00\n", 1),
        (ROWS + "Total,Mon,8,4.00\nTotal,Tue,9,4.00\n", 2),
        (ROWS + "TOTAL,Mon,99,40.00\n", 1),
        ("Total: Account,--,17,8.01\n" + ROWS, 1),
        (",,17,8.00\n" + ROWS, 1),
        (ROWS + 'Total: Search,--,0,0.00\nTotal: Account,--,"1,234",99.00\n', 2),
        (ROWS + ",Total,17,8.00\n", 1),
        (ROWS + "Total,17\n", 1),
        (ROWS + "合計: アカウント,--,30,9.00\n", 1),
        (ROWS + "Kokku,kõik,17,8.00\n", 1),
        (KITES + "Kokku,kõik,17,8.00\n" + YOYOS, 1),
        (ROWS + "Kokku,kõik,17,8.00\nKonto,kõik,17,8.00\n", 2),
        (ROWS + "Kokku,Mon,8,4.00\nKokku,Tue,9,4.00\n", 2),
        (ROWS + "Kokku: otsing,x,3,1.00\nKokku: kampaaniad,x,17,8.00\nKokku: konto,x,25,9.00\n", 3),
        (KITES + "kites Total,,10,4.10\n" + YOYOS + "yoyos Total,,7,3.90\nGrand Total,,17,8.00\n", 3),
        (KITES + "kites Kokku,,10,4.10\n" + YOYOS + "yoyos Kokku,,7,3.90\nKõik,,17,8.00\n", 3),
        ("kites,All,10,4.10\n" + KITES + "yoyos,All,7,3.90\n" + YOYOS, 2),
        (KITES + "kites,Subtotal,10,4.10\n" + YOYOS + "yoyos,Subtotal,7,3.90\n", 2),
        (KITES + "kites Total,x,10,4.11\n" + YOYOS + "yoyos Total,x,7,3.89\n", 2),
        (ROWS + "Total - all,--,17,8.00\nTotal - search,--,3,1.00\nAverage,,4.25,2.00\n", 3),
        (ROWS + "Ukupno: račun,,99,50.00\nUkupno: pretraga,,7,3.00\n", 2),
        (ROWS + "Results from 2 ads,,17,8.00\n", 1),
    ],
)
def test_totals_are_left_out_and_counted(rows, count, tmp_path):
    problem = read(tmp_path, rows)
    assert problem.names == ("kites", "yoyos") and problem.reward.counts.tolist() == [2, 2]
    (note,) = problem.notes
    assert note.startswith(f"left out {count} row") and "of totals" in note


@pytest.mark.parametrize(
    "rows",
    [
        "Total Wine,Mon,30,9.00\n",
        "Total Wine,Mon,9,5.00\nTotal Wine,Tue,30,9.00\n",
        "kites Total,Mon,3,1.00\n",
        "Total,Mon,1,1.00\nTotal,Tue,9,2.00\nTotal,Wed,3,1.50\nTotal,Thu,1,1.00\n",
        "Search: brand,Mon,40,20.00\n",
        "Search: brand,Mon,8,4.00\nSearch: brand,Tue,30,9.00\n",
        "twin,Mon,6,2.00\ntwin,Tue,4,2.10\n",
        "giant,Mon,17,9.00\n",
        "kites,total,1,1.00\n",
        "kites,Total: 42,1,1.00\n",
        "sum,Mon,20,9.00\n",
        "2024,Mon,1,1.00\n",
    ],
)
@pytest.mark.parametrize("before", [KITES, ROWS])
def test_an_ordinary_row_stays_whatever_its_name(rows, before, tmp_path):
    problem = read(tmp_path, before + rows + ROWS.removeprefix(before))
    assert problem.reward.counts.sum() == 4 + rows.count("\n") and not problem.notes


@pytest.mark.parametrize(
    ("rows", "line"),
    [
        (ROWS + "Total,Mon,3,1.00\n", 6),
        (KITES + "Total: Recall,Mon,3,1.00\n" + YOYOS, 4),
        (ROWS + "Total - Search,Mon,3,1.00\n", 6),
        ("a,Mon,1,1.00\nb,Mon,2,2.00\nc,Mon,3,3.00\n", 4),
        ("control,Mon,15,30.00\na,Mon,5,10.00\nb,Mon,4,10.00\nc,Mon,6,10.00\n", 2),
    ],
)
def test_a_doubtful_row_is_named_and_the_user_decides(rows, line, tmp_path):
    with pytest.raises(ValueError, match=f"line {line}: .* could be a row of totals"):
        read(tmp_path, rows)
    kept, dropped = (read(tmp_path, rows, drop_totals=drop).reward.counts.sum() for drop in (False, True))
    assert kept == dropped + 1 == rows.count("\n")


@pytest.mark.parametrize("total", ["Total,,17,8.00\n", "Total,Mon,3,1.00\n", "Total,oops\n"])
def test_totals_can_still_be_excluded_by_name(total, tmp_path):
    problem = read(tmp_path, ROWS + total, exclude=["Total"])
    assert problem.names == ("kites", "yoyos") and problem.notes == ("left out 1 of 5 rows of excluded arms",)


@pytest.mark.parametrize(
    "footer",
    [
        "©2031 Example Corp.\n",
        "\nSource,,,\n",
        "Generated on 1 March 2031,,,\n",
        "\nReport ID,12345\n",
        "Rows:,,4,\n",
        "\nAll figures are estimates, not bills, and may, or may not, change\n# end\n",
        HEADER,
    ],
)
def test_footers_are_left_out_and_counted(footer, tmp_path):
    problem = read(tmp_path, ROWS + "Total,,17,8.00\n" + footer)
    assert problem.names == ("kites", "yoyos") and len(problem.notes) == 2
    assert problem.notes[1].startswith(f"left out {footer.strip().count(chr(10)) + 1} row")


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (
            "kites,,50,20\nPC,,45,10\nPhone,,5,10\nyoyos,,26,22\nPC,,20,10\nPhone,,6,12\nGrand Total,,76,42\n",
            "line 8: .* some are subtotals",
        ),
        ("kites,Mon,30,10\n,Tue,1,20\nyoyos,Mon,20,10\n,Tue,25,12\n", "line 3: .* fill that down"),
        (ROWS + "Ukupno: račun,x,99,50.00\nUkupno: pretraga,x,72,33.00\n", "line 6: .* could be a row of totals"),
        (ROWS + "Spring sale for men,Mon,1.2K,3.4K\n", "line 6: column 'clicks' holds '1.2K'"),
        (ROWS + "\ntents,40,3\n", "line 7: it has too few cells"),
        (ROWS + "llama3:8b,,,\n", "line 6: column 'clicks' is missing"),
    ],
)
def test_what_is_neither_data_nor_safe_to_leave_out_is_refused(rows, words, tmp_path):
    with pytest.raises(ValueError, match=words):
        read(tmp_path, rows)


@pytest.mark.parametrize("costs", [True, False])
def test_ordinary_logs_never_lose_a_row(costs):
    rng, doubted = np.random.default_rng(0), 0
    for _ in range(150):
        names = rng.permutation(["a", "b", "gpt:4", "x: y", "a b", "Total Wine"])[: rng.integers(2, 6)]
        days, rates = rng.integers(3, 8), rng.choice([0.3, 1, 3, 10], len(names))
        log = pd.DataFrame({"ad": names.repeat(days), "day": np.tile(np.arange(days), len(names))})
        log["clicks"], log["cost"] = rng.poisson(rates.repeat(days)), rng.integers(1, 6, len(log))
        try:
            problem = jb.read_log(log, arm="ad", reward="clicks", cost="cost" if costs else None)
            assert problem.reward.counts.sum() == len(log)
        except ValueError as error:
            assert "could be a row of totals" in str(error)
            doubted += 1
    assert doubted <= 3


def test_a_large_arm_called_total_is_not_left_out_unasked(tmp_path):
    rows = ROWS + "Total,Mon,30,9.00\nTotal,Tue,20,8.00\n" * 2
    with pytest.raises(ValueError, match=r"line 6: .* could be a row of totals"):
        read(tmp_path, rows)
    assert read(tmp_path, rows, drop_totals=False).names == ("kites", "yoyos", "Total")


@pytest.mark.parametrize("label", ["Ukupno", ""])
def test_last_rows_with_a_blank_that_exceed_their_arms_sums_are_doubted_under_any_label(label):
    rows = [["Desktop", "On", "tents", 4, 10], ["Desktop", "On", "stoves", 2, 10], ["Phone", "On", "tents", 3, 10]]
    rows += [["Phone", "On", "stoves", 1, 10], ["Desktop", label, "", 6, 100], ["Phone", label, "", 12, 40]]
    log = pd.DataFrame(rows, columns=["device", "state", "keyword", "sales", "cost"])
    columns = {"arm": "device", "reward": "sales", "cost": "cost"}
    with pytest.raises(ValueError, match=r"row 4: .* could be a row of totals"):
        jb.read_log(log, **columns)
    assert jb.read_log(log, **columns, drop_totals=True).ratios == pytest.approx([0.3, 0.2])
    assert jb.read_log(log, **columns, drop_totals=False).reward.counts.tolist() == [3, 3]
