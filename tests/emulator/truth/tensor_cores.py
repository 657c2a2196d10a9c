"""Every shape and type of mma and wmma that is modelled, with the fragments' own registers laid bare."""

import itertools

import numpy as np

from kernellab.emulator.ptx.syntax import TYPE_BITS
from tests.emulator.truth.case import Case, ints, ptx_kernel, zeros

PITCH = 48
SQUARE = ((16, 16, 16), (32, 8, 16), (8, 32, 16))
WMMA = [
    *(
        (shape, kind, total)
        for shape in SQUARE
        for kind, total in (("f16", "f32"), ("f16", "f16"), ("bf16", "f32"), ("s8", "s32"))
    ),
    ((16, 16, 16), "u8", "s32"),
    ((16, 16, 8), "tf32", "f32"),
    ((8, 8, 4), "f64", "f64"),
]
MMA = [
    *(
        ((16, 8, k), kind, total)
        for k in (8, 16)
        for kind, total in (("f16", "f32"), ("f16", "f16"), ("bf16", "f32"))
    ),
    *((shape, kind, "s32") for shape in ((8, 8, 16), (16, 8, 16), (16, 8, 32)) for kind in ("s8", "u8")),
    *(((16, 8, k), "tf32", "f32") for k in (4, 8)),
    ((8, 8, 4), "f64", "f64"),
]


def matrix(kind, seed):
    """Whole numbers, small enough that every product and sum is exact."""
    values = ints(15, 32, PITCH, seed=seed) - (0 if kind == "u8" else 7)
    if kind == "bf16":
        return (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
    return values.astype(
        {"tf32": "f4", "s8": "i1", "u8": "u1", "s32": "i4"}.get(kind, f"f{TYPE_BITS[kind] // 8}")
    )


def register_counts(shape, kind, total, is_wmma):
    m, n, k = shape
    counts = {
        "a": m * k * min(TYPE_BITS[kind], 32),
        "b": k * n * min(TYPE_BITS[kind], 32),
        "c": m * n * min(TYPE_BITS[total], 32),
    }
    counts = {role: bits // 1024 for role, bits in counts.items()}
    return counts | {"a": 8, "b": 8} if is_wmma and kind == "f16" else counts


def braces(role, count):
    return "{" + ", ".join(f"r{role}{n}" for n in range(count)) + "}"


def case(name, kind, total, counts, instructions):
    word = "b64" if kind == "f64" else "b32"
    lines = [
        f".reg .{word} ra<8>, rb<8>, rc<8>; .reg .u64 mine;",
        "mul.wide.u32 mine, tid, 8; add.u64 dump, dump, mine;",
        *instructions,
    ]
    held = [f"r{role}{n}" for role, count in counts.items() for n in range(count)]
    lines += [f"st.global.{word} [dump+{256 * row}], {register};" for row, register in enumerate(held)]

    def args():
        return matrix(kind, 0), matrix(kind, 1), matrix(total, 2), zeros(24, 32, dtype=np.uint64)

    return Case(
        name,
        ptx_kernel(("a", "b", "c", "dump"), "\n".join(lines)),
        (1,),
        (32,),
        args,
        profiled=name.startswith("wmma"),
    )


def wmma(shape, kind, total, layout):
    size, counts = "m{}n{}k{}".format(*shape), register_counts(shape, kind, total, is_wmma=True)
    a, b, c = (braces(role, count) for role, count in counts.items())
    types = f"{total}.{total}" if kind == "f16" else f"{total}.{kind}.{kind}.{total}"
    instructions = [
        f"wmma.load.a.sync.aligned.{layout}.{size}.global.{kind} {a}, [a], {PITCH};",
        f"wmma.load.b.sync.aligned.{layout}.{size}.global.{kind} {b}, [b], {PITCH};",
        f"wmma.load.c.sync.aligned.{layout}.{size}.global.{total} {c}, [c], {PITCH};",
        f"wmma.mma.sync.aligned.{layout}.{layout}.{size}.{types} {c}, {a}, {b}, {c};",
        f"wmma.store.d.sync.aligned.{layout}.{size}.global.{total} [c], {c}, {PITCH};",
    ]
    return case(f"wmma_{size}_{kind}_{total}_{layout}", kind, total, counts, instructions)


def mma(shape, kind, total):
    size, counts = "m{}n{}k{}".format(*shape), register_counts(shape, kind, total, is_wmma=False)
    a, b, c = (braces(role, count) for role, count in counts.items())
    word = 8 if kind == "f64" else 4
    instructions = [
        f"mul.wide.u32 mine, tid, {word};",
        *(f"add.u64 {role}, {role}, mine;" for role in counts),
    ]
    instructions += [
        f"ld.global.b{8 * word} r{role}{n}, [{role}+{32 * word * n}];"
        for role, count in counts.items()
        for n in range(count)
    ]
    instructions.append(f"mma.sync.aligned.{size}.row.col.{total}.{kind}.{kind}.{total} {c}, {a}, {b}, {c};")
    return case(f"mma_{size}_{kind}_{total}", kind, total, counts, instructions)


CASES = [
    *(wmma(*form, layout) for form, layout in itertools.product(WMMA, ("row", "col"))),
    *(mma(*form) for form in MMA),
]
