"""Keeping a study's progress in a file, and knowing the same study again."""
