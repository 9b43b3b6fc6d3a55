"""The device side: samplers, and the drivers that run a mechanism on a tile of trials.

Shapes: K arms, T trials in a tile, V hyperparameter values, H horizons. Trials are always last, so that every
operation is a vector across them.
"""
