"""The contract that a mechanism keeps, and base classes that derive its step from a declaration.

`best_arm` and `budgeted` have a file for each algorithm.

Shapes, throughout the package: K arms, T trials in a tile, V hyperparameter values, H horizons and P phases. Trials
are always last, so that every operation is a vector across them.
"""
