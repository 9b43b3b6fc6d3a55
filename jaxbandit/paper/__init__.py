"""The papers' experiments, redone: each module runs the studies, draws the figure and checks the findings."""
