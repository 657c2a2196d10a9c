"""torch.compile, for peers."""

from collections.abc import Callable
from functools import partial
from typing import Any


def compiled(function: Callable[..., Any], *tensors: Any, tune: bool = False) -> Callable[[], Any]:
    """`function` of these tensors, compiled for their very shapes. With `tune`, it tries more launch shapes.

    Raises ImportError, as a missing package would, where PyTorch lacks Triton or a C compiler.
    """
    import torch
    from torch._dynamo.exc import TorchDynamoException

    mode = "max-autotune-no-cudagraphs" if tune else "default"
    call = partial(torch.compile(function, dynamic=False, fullgraph=True, mode=mode), *tensors)
    try:
        call()
    except TorchDynamoException as error:
        raise ImportError(f"torch.compile does not work here: {error}") from error
    return call
