"""Error bars that stay valid when one sample answers a chain of adaptive questions.

The public interface is the names in `__all__`, and the modules `spurious.integrations.sklearn` and
`spurious.integrations.optuna` (docs/reference/interface.md). Other submodules are free to change.
"""

import lazy_loader

# Reads __init__.pyi, so that a name's module is imported only when the name is used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
