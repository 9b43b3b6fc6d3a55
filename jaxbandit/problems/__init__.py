"""What is simulated: laws, problems and their hardness. Host side, float64."""

from jaxbandit.problems import catalog as catalog
