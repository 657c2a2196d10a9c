"""The parameter types of a CUDA C kernel, as the compiler itself sees them.

A probe appended to the source makes NVRTC emit one code for each parameter, so typedefs, macros and
templates need no parser here.
"""

import re
import struct
from dataclasses import dataclass

import numpy as np
from ml_dtypes import bfloat16

# A code is: size of the value or pointee << 16 | bytes of one element << 8 | pointer << 7 | kind.
_READABLE_PROBE = """

#line 1 "kernellab_probe"
namespace kernellab_probe {
template <class...> using always = void;
template <class T, class = void> struct size { static constexpr unsigned v = 0; };
template <class T> struct size<T, always<decltype(sizeof(T))>> { static constexpr unsigned v = sizeof(T); };
template <class T> struct size<T*> { static constexpr unsigned v = sizeof(T*); };
template <> struct size<void> { static constexpr unsigned v = 0; };
template <class T> struct element { static constexpr unsigned v = 0; };
#define KERNELLAB_IS(T, kind, bytes) template <> struct element<T> { static constexpr unsigned v = (bytes) << 8 | kind; };
#define KERNELLAB_VECTORS(T, kind, bytes) KERNELLAB_IS(T##2, kind, bytes) KERNELLAB_IS(T##3, kind, bytes)
KERNELLAB_IS(float, 'f', 4) KERNELLAB_IS(double, 'f', 8)
#ifdef __CUDA_FP16_TYPES_EXIST__
KERNELLAB_IS(::__half, 'f', 2) KERNELLAB_IS(::__half2, 'f', 2)
#endif
#ifdef __CUDA_BF16_TYPES_EXIST__
KERNELLAB_IS(::__nv_bfloat16, 'V', 2) KERNELLAB_IS(::__nv_bfloat162, 'V', 2)
#endif
KERNELLAB_VECTORS(float, 'f', 4) KERNELLAB_IS(float4, 'f', 4) KERNELLAB_VECTORS(double, 'f', 8)
KERNELLAB_IS(bool, 'b', 1) KERNELLAB_IS(char, 'i', 1) KERNELLAB_IS(signed char, 'i', 1) KERNELLAB_IS(short, 'i', 2)
KERNELLAB_IS(int, 'i', 4) KERNELLAB_IS(long, 'i', sizeof(long)) KERNELLAB_IS(long long, 'i', 8)
KERNELLAB_IS(unsigned char, 'u', 1) KERNELLAB_IS(unsigned short, 'u', 2) KERNELLAB_IS(unsigned, 'u', 4)
KERNELLAB_IS(unsigned long, 'u', sizeof(long)) KERNELLAB_IS(unsigned long long, 'u', 8)
template <class T> struct code { static constexpr unsigned v = size<T>::v << 16 | element<T>::v; };
template <class T> struct code<const T> : code<T> {};
template <class T> struct code<volatile T> : code<T> {};
template <class T> struct code<const volatile T> : code<T> {};
template <class T> struct parameter : code<T> {};
template <class T> struct parameter<T*> { static constexpr unsigned v = code<T>::v | 128; };
template <class T> struct parameter<T* __restrict__> : parameter<T*> {};
template <class F> struct of;
template <class... A> struct of<void(A...)> { unsigned v[sizeof...(A) + 1] = {parameter<A>::v..., 0xffffffffu}; };
}
__device__ kernellab_probe::of<decltype(KERNELLAB_KERNEL)> kernellab_signature{};
"""  # noqa: E501
# The author's macros are still in force, and may have any short name.
_PROBE = re.sub(
    r"\b([TAFv]|always|size|element|kind|bytes|code|parameter|of)\b", r"kernellab_\1", _READABLE_PROBE
)
_UNTYPED = ord("?")  # in place of a kind: only the size is known, from the PTX
_RESULT = re.compile(r"^.*\bkernellab_signature\[\d+\] = \{([\d, ]*)\};\n", re.MULTILINE)
_C_NAMES = {
    "f2": "half", "f4": "float", "f8": "double", "V2": "__nv_bfloat16", "b1": "bool",
    "i1": "char", "i2": "short", "i4": "int", "i8": "long long",
    "u1": "unsigned char", "u2": "unsigned short", "u4": "unsigned", "u8": "unsigned long long",
}  # fmt: skip


@dataclass(frozen=True)
class Parameter:
    name: str
    is_pointer: bool | None  # None where the probe could not see the kernel
    size: int  # of the value, or of what is pointed at
    element: np.dtype | None  # None for void and for types of the author's own

    @property
    def type_name(self) -> str:
        if self.element is None:
            whole = "value" if self.is_pointer is None else "struct"
            return "pointer" if self.is_pointer else f"{self.size}-byte {whole}"
        lanes = self.size // self.element.itemsize
        name = _C_NAMES[self.element.str[1:]]
        return f"{name}{lanes if lanes > 1 else ''}{'*' if self.is_pointer else ''}"


def with_probe(source: str, kernel_name: str) -> str:
    return source + _PROBE.replace("KERNELLAB_KERNEL", kernel_name)


def take_codes(ptx: str) -> tuple[str, tuple[int, ...]]:
    """The PTX without the probe's variable, and the codes that it held."""
    found = _RESULT.search(ptx)
    assert found is not None, "the compiler dropped the signature probe"
    data = bytes(int(byte) for byte in found[1].split(","))
    return ptx.replace(found[0], ""), tuple(code for (code,) in struct.iter_unpack("<I", data))[:-1]


def untyped_codes(ptx: str, entry: str) -> tuple[int, ...] | None:
    """For a kernel that C++ cannot name, such as an extern "C" one in a namespace. None if there is no such."""
    found = re.search(rf"\.entry {re.escape(entry)}\s*\(([^)]*)\)", ptx)
    if found is None:
        return None
    sizes = re.findall(r"\.param[^,]*?\.[a-z](\d+) [^,\[]*(?:\[(\d+)\])?", found[1])
    return tuple(int(bits) // 8 * int(count or 1) << 16 | _UNTYPED for bits, count in sizes)


def parameters(codes: tuple[int, ...], source: str, kernel_name: str) -> list[Parameter]:
    names = _declared_names(source, kernel_name)
    if len(names) != len(codes):
        names = [f"argument {number}" for number in range(1, len(codes) + 1)]
    return [_parameter(name, code) for name, code in zip(names, codes, strict=True)]


def _parameter(name: str, code: int) -> Parameter:
    kind, size = code & 127, code >> 16
    if kind == _UNTYPED:
        return Parameter(name, None, size, None)
    element = bfloat16 if chr(kind) == "V" else f"{chr(kind)}{code >> 8 & 255}"
    return Parameter(name, bool(code & 128), size, np.dtype(element) if kind else None)


def _declared_names(source: str, kernel_name: str) -> list[str]:
    """The parameters' names, where a plain reading finds them. Only messages use them."""
    source = re.sub(r"//[^\n]*|/\*.*?\*/", " ", source, flags=re.DOTALL)
    found = re.search(rf"\b{re.escape(kernel_name.split('<')[0])}\s*\(([^()]*)\)", source)
    declarations = re.sub(r"\[.*?\]|<.*?>", "", found[1]).split(",") if found else []
    return [words[-1] for text in declarations if (words := re.findall(r"\w+", text))]
