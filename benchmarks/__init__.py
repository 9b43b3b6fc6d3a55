"""Speed, as ratios from one run: `scripts/bench`."""
