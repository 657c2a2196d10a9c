"""One warp makes one memory instruction after another, each with its own pattern of addresses."""

import numpy as np

from tests.emulator.truth.case import Case, ptx_kernel

BYTES = 8192
IDLE = 0xFFFFFFFF
LANE = np.arange(32)
WIDTHS = {1: "u8", 2: "u16", 4: "u32", 8: "v2.u32", 16: "v4.u32"}


def patterns(width, all_lanes=False):
    """[pattern, lane] byte offsets."""
    random = np.random.RandomState(width)
    rows = [LANE * stride for stride in (0, 1, 2, 3, 4, 5, 8, 16, 17, 32, 33, 128)]
    rows += [
        LANE + 1,
        31 - LANE,
        LANE ^ 1,
        LANE % 2 + LANE // 4 * 2,
        LANE % 8 * 8 + LANE // 8,
        LANE // 4 * 8 + LANE % 4,
    ]
    rows += [LANE // share * stride for share in (2, 4, 8, 16) for stride in (1, 2, 8, 16)]
    rows += [LANE % period * stride for period in (2, 4, 8, 16) for stride in (1, 2, 8, 16)]
    rows += [np.where(LANE < 16, LANE // 2, LANE % 2 + LANE // 4 * 2), np.where(LANE < 16, LANE // 2, LANE)]
    rows += [np.where(LANE == 31, 40, LANE // 2), np.where(LANE < 8, 0, LANE), (LANE + 1) // 2]
    for high in (2, 4, 16, 64, 512):
        drawn = random.randint(0, high, 32)
        rows += [drawn, drawn[LANE & ~1], drawn[LANE & ~2], drawn[LANE % 16]]
    table = np.array(rows) * width % BYTES
    if all_lanes:
        return table.astype(np.uint32)
    masks = [
        LANE < 1,
        LANE < 2,
        LANE < 3,
        LANE < 8,
        LANE < 9,
        LANE < 16,
        LANE >= 16,
        LANE % 2 == 0,
        LANE % 4 == 1,
    ]
    masks += [LANE % 16 == 0, LANE % 16 < 8, LANE % 8 == 7, random.rand(32) < 0.2, random.rand(32) < 0.7]
    partial = [np.where(mask, table[row], IDLE) for mask in masks for row in (0, 1, 2, 7, 18, 67)]
    return np.vstack([table, partial]).astype(np.uint32)


def kernel(instruction, count):
    """`instruction` uses the offset in `near` (shared) or `far` (global), and the registers v0 to v3."""
    lines = [
        ".reg .u32 v<4>, sum, near, offset; .reg .u64 far, mine; .reg .pred active;",
        "mul.wide.u32 mine, tid, 4; add.u64 table, table, mine; add.u64 out, out, mine;",
        "mov.u32 sum, 0; mov.u32 v0, tid; mov.u32 v1, tid; mov.u32 v2, tid; mov.u32 v3, tid;",
    ]
    for number in range(count):
        lines += [
            f"ld.global.u32 offset, [table+{128 * number}]; setp.ne.u32 active, offset, {IDLE};",
            "mov.u32 near, tile; add.u32 near, near, offset; cvt.u64.u32 far, offset; add.u64 far, far, data;",
            instruction,
            "add.u32 sum, sum, v0; xor.b32 sum, sum, v1; add.u32 sum, sum, v2; xor.b32 sum, sum, v3; bar.sync 0;",
        ]
    lines.append("setp.eq.u32 active, sum, 0x12345679; @active st.global.u32 [out], sum;")
    return ptx_kernel(("table", "data", "out"), "\n".join(lines), f".shared .align 128 .b8 tile[{BYTES}];")


def _registers(width):
    return "v0" if width <= 4 else "{" + ", ".join(f"v{n}" for n in range(width // 4)) + "}"


def _instructions():
    for width, kind in WIDTHS.items():
        for space, address in (("shared", "near"), ("global", "far")):
            yield (
                f"{space}_load_{width}",
                width,
                f"@active ld.{space}.{kind} {_registers(width)}, [{address}];",
            )
            yield (
                f"{space}_store_{width}",
                width,
                f"@active st.{space}.{kind} [{address}], {_registers(width)};",
            )
    for width in (4, 8, 16):
        copy = f"@active cp.async.ca.shared.global [near], [far], {width}; cp.async.wait_all;"
        yield f"async_copy_{width}", width, copy
    for level, width in (("ca", 4), ("ca", 8), ("ca", 16), ("cg", 16)):
        copy = f"@active cp.async.{level}.shared.global [near], [far], {width}; cp.async.wait_all;"
        yield (
            f"async_{level}_gather_{width}",
            width,
            f"mov.u32 near, tile; mad.lo.u32 near, tid, {width}, near; {copy}",
        )
        yield f"async_{level}_scatter_{width}", width, f"mad.wide.u32 far, tid, {width}, data; {copy}"
    for count in (1, 2, 4):
        registers = "{" + ", ".join(f"v{n}" for n in range(count)) + "}"
        yield f"ldmatrix_{count}", 16, f"ldmatrix.sync.aligned.m8n8.x{count}.shared.b16 {registers}, [near];"
    yield "atomic_add", 4, "@active atom.shared.add.u32 v0, [near], v1;"
    yield "atomic_increment", 4, "@active atom.shared.add.u32 offset, [near], 1;"
    yield "atomic_increment_with_result", 4, "@active atom.shared.add.u32 v0, [near], 1;"
    yield "atomic_max", 4, "@active red.shared.max.u32 [near], v1;"


INSTRUCTIONS = {
    name: (text, patterns(width, all_lanes="ldmatrix" in name)) for name, width, text in _instructions()
}


def arguments(table):
    return table.copy(), np.zeros(BYTES, np.uint8), np.zeros(32, np.uint32)


CASES = [
    Case(name, kernel(text, len(table)), (1,), (32,), lambda table=table: arguments(table))
    for name, (text, table) in INSTRUCTIONS.items()
]
