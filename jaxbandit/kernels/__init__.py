"""What exists to please XLA: random bits, reductions over arms, alias tables and compensated sums."""
