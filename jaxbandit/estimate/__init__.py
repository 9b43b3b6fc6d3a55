"""The host side: chunks of trials go to threads and devices, and come back as tallies that add."""
