"""From exported files to problems, in three steps.

1. Finding the table: `sources` opens a file, with `delimited` for text, and gives a `table.Table`.
2. Reading numbers: `amounts` reads one cell, and `numbers` whole columns.
3. Judging rows: `footers`, `totals` and `misfits` find the rows that are not pulls, and `pulls` keeps the rest.

`read` joins the pulls of every source, and `arms` makes them into a problem.
"""
