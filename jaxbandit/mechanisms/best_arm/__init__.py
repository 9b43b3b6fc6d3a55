"""Mechanisms that look for the best arm."""
