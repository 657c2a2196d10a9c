"""What the vendor's code does for a plan: library calls, and the encoding of tensor maps."""

import ctypes
from collections.abc import Callable, Sequence

import cupy
import numpy as np
from cuda.bindings import driver

from kernellab.core.library import leading_size, transposed
from kernellab.core.plan import TENSOR_MAP_BYTES, TensorMap, View
from kernellab.gpu.faults import checked

_ONE, _ZERO = np.ones(1, np.float32), np.zeros(1, np.float32)
_MAP_TYPES = {"f2": "FLOAT16", "f4": "FLOAT32", "f8": "FLOAT64", "i4": "INT32", "i8": "INT64"}


def _matmul(views: Sequence[View], addresses: Sequence[int], stream: cupy.cuda.Stream) -> None:
    """cuBLAS counts by columns, so it is asked for out.T = b.T @ a.T."""
    from cupy.cuda import cublas, device, runtime

    a, b, out = views
    if not out.nbytes:
        return
    is_stack, is_plain = len(a.shape) == 3, leading_size(b) is not None

    def matrix(view: View, address: int) -> tuple[int | None, ...]:
        kind = runtime.CUDA_R_16F if view.dtype == "<f2" else runtime.CUDA_R_32F
        apart = [view.strides[0] // np.dtype(view.dtype).itemsize] if is_stack else []
        return address, kind, leading_size(view), *apart

    with stream:
        (cublas.gemmStridedBatchedEx if is_stack else cublas.gemmEx)(
            device.get_cublas_handle(),
            *(cublas.CUBLAS_OP_N if is_plain else cublas.CUBLAS_OP_T, cublas.CUBLAS_OP_N),
            *(out.shape[-1], out.shape[-2], a.shape[-1]),
            _ONE.ctypes.data,
            *matrix(b if is_plain else transposed(b), addresses[1]),
            *matrix(a, addresses[0]),
            _ZERO.ctypes.data,
            *matrix(out, addresses[2]),
            *a.shape[:-2],
            cublas.CUBLAS_COMPUTE_32F,
            cublas.CUBLAS_GEMM_DEFAULT,
        )


# Each takes the views, the address of each one's first element, and a stream.
ON_GPU: dict[str, Callable[[Sequence[View], Sequence[int], cupy.cuda.Stream], None]] = {"matmul": _matmul}


def encode_tensor_map(tensor_map: TensorMap, address: int) -> bytes:
    """The driver counts axes from the innermost."""
    array, dtype = tensor_map.array, np.dtype(tensor_map.array.dtype)
    kind = _MAP_TYPES.get(dtype.str[1:], f"UINT{8 * dtype.itemsize}")
    swizzle = f"{tensor_map.swizzle}B" if tensor_map.swizzle else "NONE"
    encoded = driver.cuTensorMapEncodeTiled(
        getattr(driver.CUtensorMapDataType, f"CU_TENSOR_MAP_DATA_TYPE_{kind}"),
        len(array.shape),
        address,
        [driver.cuuint64_t(size) for size in array.shape[::-1]],
        [driver.cuuint64_t(stride) for stride in array.strides[-2::-1] or (0,)],
        [driver.cuuint32_t(size) for size in tensor_map.box[::-1]],
        [driver.cuuint32_t(1) for _ in array.shape],
        driver.CUtensorMapInterleave.CU_TENSOR_MAP_INTERLEAVE_NONE,
        getattr(driver.CUtensorMapSwizzle, f"CU_TENSOR_MAP_SWIZZLE_{swizzle}"),
        driver.CUtensorMapL2promotion.CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
        driver.CUtensorMapFloatOOBfill.CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
    )
    return ctypes.string_at(checked(encoded, "while making a tensor map").getPtr(), TENSOR_MAP_BYTES)
