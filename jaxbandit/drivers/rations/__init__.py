"""The driver for mechanisms that ration a budget, and its two ways of spending a ration."""
