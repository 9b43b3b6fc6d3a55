"""Fast Monte Carlo for bandits whose arms pay a random reward and charge a random cost."""

import lazy_loader

__version__ = "0.3.0"

# The public names are listed in __init__.pyi. They load on first use, so that `--help` does not wait for JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
