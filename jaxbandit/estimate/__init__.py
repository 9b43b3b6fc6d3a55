"""Error and regret: what is measured in each trial, the tallies that keep it, and the figures made from them."""
