"""Searches that run many studies: the best hyperparameter, and the rounds needed."""
