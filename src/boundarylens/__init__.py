"""Show and measure a classifier's decision boundaries.

Only the names in `__init__.pyi` are public. Each is imported on first use, so that importing the
package costs nothing.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
