"""The loop that defines what a mechanism does: one pull a step."""
