"""Policies that earn as much as they can under a budget."""
