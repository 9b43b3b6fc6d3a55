"""Judging rows: `footers`, `totals` and `misfits` find those that are not pulls, and `pulls` keeps the rest.

`totals` gathers its signs from `labels` and `sums`, and `verdicts` weighs them.
"""
