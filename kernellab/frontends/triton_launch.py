"""What Triton does between `kernel[grid](...)` and its compiler: decorators, keywords and the grid."""

import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import cupy
import numpy as np
import triton
from triton.runtime.autotuner import Autotuner, Heuristics

from kernellab.core.card import Card
from kernellab.core.errors import NeedsGpu, both, refusal
from kernellab.core.evidence import WARP_SIZE
from kernellab.frontends import triton_compiler
from kernellab.frontends.triton_jit import Configured

_NEEDS_A_CARD = (
    "The emulator lacks this part of Triton, so it needs a GPU. It only launches kernels, on NumPy's or CuPy's "
    "arrays; for a PyTorch tensor, pass its `.numpy()`."
)


def resolve(
    launch: Configured, grid: Any, block: Any, args: Sequence[Any], card: Card
) -> tuple[Any, Any, list]:
    name = launch.jitted.__name__
    keywords = {key: _plain(value) for key, value in launch.keywords.items()}
    bound, options = _through_decorators(launch.kernel, [_plain(arg) for arg in args], keywords, card)
    if block is not None:
        warps = options.setdefault("num_warps", block // WARP_SIZE if isinstance(block, int) else 0)
        if block != WARP_SIZE * warps:
            raise refusal("block-not-warps", kernel=name, given=repr(block))
    grid = grid(bound) if callable(grid) else grid
    if (blocks_per_program := options.get("num_ctas", 1)) != 1:
        first, *rest = np.atleast_1d(grid)
        grid = (first * blocks_per_program, *rest)
    return Configured(launch.jitted, options), grid, list(bound.values())


def _plain(value: Any) -> Any:
    """Triton takes only Python's own numbers, and a spec's scalars are NumPy's."""
    return value.item() if isinstance(value, np.generic) else value


def _through_decorators(kernel: Any, args: list, keywords: dict[str, Any], card: Card) -> tuple[dict, dict]:
    """The value of each parameter, and the compiler's options."""
    named = dict(zip(kernel.arg_names, args, strict=False))
    if isinstance(kernel, Heuristics):
        keywords = dict(keywords)
        for key, heuristic in kernel.values.items():
            keywords[key] = heuristic(named | keywords)
        return _through_decorators(kernel.fn, args, keywords, card)
    if isinstance(kernel, Autotuner):
        kernel.nargs = named
        configs = kernel.prune_configs(keywords) if len(kernel.configs) > 1 else kernel.configs
        config = next((c for c in configs[:-1] if _fits(kernel, c, args, keywords, card)), configs[-1])
        kernel.best_config = config
        if config.pre_hook:
            config.pre_hook(named | keywords | config.all_kwargs())
        return _with_config(kernel, config, args, keywords, card)
    options = {key: value for key, value in keywords.items() if key not in kernel.arg_names}
    try:
        bound = kernel.signature.bind(
            *args, **{key: keywords[key] for key in keywords.keys() - options.keys()}
        )
    except TypeError as error:
        parameters = ", ".join(kernel.arg_names)
        raise refusal("arguments-unbound", kernel=kernel.__name__, names=parameters, why=str(error)) from None
    bound.apply_defaults()
    return dict(bound.arguments), options


def _with_config(
    tuner: Any, config: Any, args: list, keywords: dict[str, Any], card: Card
) -> tuple[dict, dict]:
    if twice := sorted(keywords.keys() & config.all_kwargs().keys()):
        raise refusal("set-by-autotuner", kernel=tuner.base_fn.__name__, option=twice[0])
    return _through_decorators(tuner.fn, args, keywords | config.all_kwargs(), card)


def _fits(tuner: Any, config: Any, args: list, keywords: dict[str, Any], card: Card) -> bool:
    """Nothing is timed here, so the first configuration is taken that Triton's own tuner would not drop."""
    bound, options = _with_config(tuner, config, args, keywords, card)
    try:
        compiled = triton_compiler.specialize(
            Configured(tuner).jitted, list(bound.values()), options, card.compute_capability
        )[0]
    except triton_compiler.StaticAssertionFailed:
        return False
    return compiled.shared_bytes <= card.max_shared_bytes_per_block


@dataclass(frozen=True)
class _CupyTensor:
    """A CuPy array as Triton's own launcher wants it. It knows only PyTorch's spelling of a pointer."""

    array: Any

    def data_ptr(self) -> int:
        return int(self.array.data.ptr)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.array, name)


def _native(value: Any) -> Any:
    return _CupyTensor(value) if isinstance(value, cupy.ndarray) else _plain(value)


def intercept_launches(
    launch: Callable[[Configured, Any, Sequence[Any]], None], is_active: Callable[[], bool]
) -> None:
    """While `is_active()`, launches go to `launch(kernel, grid, args)`."""
    drivers: Any = importlib.import_module("triton.runtime.driver")  # an object of that name hides the module
    native_getitem, native_create_driver = triton.KernelInterface.__getitem__, drivers._create_driver

    def getitem(self: Any, grid: Any) -> Callable[..., Any]:
        def call(*args: Any, **keywords: Any) -> Any:
            if is_active():
                return launch(Configured(self, keywords), grid, args)
            return native_getitem(self, grid)(
                *map(_native, args), **{k: _native(v) for k, v in keywords.items()}
            )

        return call

    def create_driver() -> Any:
        try:
            return native_create_driver()
        except RuntimeError:
            if is_active():
                raise both(NeedsGpu(_NEEDS_A_CARD), RuntimeError) from None
            raise

    triton.KernelInterface.__getitem__, drivers._create_driver = getitem, create_driver
