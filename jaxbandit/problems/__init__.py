"""What is simulated: laws, problems and their hardness. Host side, float64."""
