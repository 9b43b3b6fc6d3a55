"""Accelerators of the loop, which make the same pulls with less work."""
