"""A sense of touch for ordinary robot arms, from joint angles and motor currents.

feeler is not a certified safety function. The public names are listed in `__init__.pyi`, here and in `live`,
`safety`, `fitness` and `simulation`. They load on first use, so importing feeler is quick.
"""

from lazy_loader import attach_stub

__version__ = "0.2.0"
__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
__all__ += ["__version__"]
