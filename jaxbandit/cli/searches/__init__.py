"""The commands that search over many studies: `tune` and `plan`."""
