"""Three ways to add many pulls of an arm to its sums: pull by pull, as binomial sums, or by counts of outcomes."""
