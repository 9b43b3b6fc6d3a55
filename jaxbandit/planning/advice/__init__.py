"""From the log of a running test to what to do next: the verdict, the split of the next batch, and their plot."""
