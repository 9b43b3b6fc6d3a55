"""Sharing trials out among threads, devices and executors, and keeping count of those that are done."""
