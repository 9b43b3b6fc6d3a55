"""Compile for an H100 on a machine with no card, and count what the card would be asked to do."""
