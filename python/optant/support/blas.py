"""Small matrix products, on one thread."""

import functools
from typing import Any

from threadpoolctl import ThreadpoolController

_controller = functools.cache(ThreadpoolController)


def one_blas_thread() -> Any:
    """A context. BLAS threads would change the last bits, and on a busy machine make a small job fifty times slower."""
    return _controller().limit(limits=1, user_api="blas")
