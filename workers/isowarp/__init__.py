"""Isowarp's library. Its names, listed in `__init__.pyi`, load on first use, so importing it does not import JAX."""

import lazy_loader

__version__ = "0.4.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
