"""What the estimators can measure. A new measure is a subclass of `base.Measure`, and a line in `registry`."""
