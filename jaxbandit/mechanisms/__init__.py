"""The contract that a mechanism keeps, then one file for each mechanism or close family.

Shapes: K is the number of arms, and `...` is any trailing axes (none for one trial, one for a tile of trials).
"""
