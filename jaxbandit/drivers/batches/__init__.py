"""The drivers for mechanisms that choose an arm for a whole batch of pulls: one decision for each batch."""
