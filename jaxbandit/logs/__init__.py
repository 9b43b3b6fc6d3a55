"""From exported files to problems, in three steps, each with a folder.

1. `tables` finds the table in a file, and gives a `table.Table`.
2. `numbers` reads its columns of rewards, costs and counts.
3. `rows` judges which rows are pulls, which are left out, and which are wrong.

`read.read_log` joins the pulls of every source, and `arms` makes them into a problem. All three steps ask `cells`
what a single cell holds.
"""
