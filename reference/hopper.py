"""Lab 13: the product of lab 12, with the instructions that only Hopper has."""

import numpy as np

from kernellab.course import Array, Case, Definition, Pass, Problem, Spec, Target, Tolerance

from . import _cublaslt, tensor_cores

# <spec>
spec = Spec(
    computes="c[row, col] = a[row, 0] * b[0, col] + ... + a[row, k - 1] * b[k - 1, col]",
    arguments={
        "a": Array("input", np.float16, ("m", "k")),
        "b": Array("input", np.float16, ("k", "n")),
        "c": Array("output", np.float32, ("m", "n")),
    },
    tolerance=Tolerance(
        relative=1e-5,
        scale=lambda a, b: a.shape[1] * float(np.abs(a).max()) * float(np.abs(b).max()),
        scale_text="k × max|a| × max|b|",
    ),
    target=Target(0.95, of="cuBLAS"),
    constraints=(
        "m and n are multiples of 256, and k of 64; none is over 32,768",
        "each array starts at a multiple of 32 bytes, as a whole CuPy array does",
        "the sums are kept in float32",
        "the card's compute capability is 9.0",
    ),
)
# </spec>


def cube(size: int) -> dict[str, int]:
    return dict.fromkeys("mnk", size)


PROBLEM = Problem(
    spec,
    tensor_cores.reference,
    tensor_cores.make_inputs,
    cases=(
        Case("two tiles, one step", {"m": 256, "n": 256, "k": 64}),
        Case("wide, three steps", {"m": 256, "n": 768, "k": 192}),
        Case("tall, twice round the ring", {"m": 768, "n": 256, "k": 576}),
        # On 132 SMs these call for uneven slices of k, and for tiles 128 and 192 wide.
        Case("few tiles, many steps", {"m": 256, "n": 256, "k": 67 * 64}, from_pass="fit"),
        Case("half a wave of wide tiles", {"m": 1024, "n": 2048, "k": 128}, from_pass="fit"),
        Case("just over half a wave", {"m": 1536, "n": 1536, "k": 128}, from_pass="fit"),
        # More tiles than SMs, a short last band, and tiles that end in the middle of the ring.
        Case("odd numbers of tiles", {"m": 9 * 256, "n": 11 * 256, "k": 7 * 64}, "large"),
        Case("many tiles of one step", {"m": 17 * 256, "n": 9 * 256, "k": 64}, "large"),
        *tensor_cores.PROBLEM.cases_for("limit"),
        *tensor_cores.PROBLEM.cases_for("time"),
        # Timed for the last two passes, to show what fitting the work to the card mends.
        *(Case(f"{size} cubed", cube(size), "time", from_pass="epilogue") for size in (1024, 1536, 3072)),
        Case("long k", {"m": 512, "n": 512, "k": 16_384}, "time", from_pass="epilogue"),
        *(Case(f"{size} cubed", cube(size), "survey") for size in (2048, 2560, 8192)),
        Case("not square", {"m": 8192, "n": 1536, "k": 3072}, "survey"),
    ),
    elements=tensor_cores.PROBLEM.elements,
    flops=tensor_cores.PROBLEM.flops,
    peers=(*tensor_cores.PROBLEM.peers, _cublaslt.TUNED),
    arithmetic="wgmma",
    needs=(9, 0),
)

WGMMA = ("TMA load", "wgmma")

LAB = Definition(
    title="Lab 13: Hopper",
    problem=PROBLEM,
    passes=(
        Pass(
            "start",
            "The ring of lab 12, on a larger tile",
            "exploration",
            "Warps that copy, load and multiply by turns cannot keep the tensor cores busy.",
        ),
        Pass(
            "tma",
            "Let the TMA copy",
            "result-only",
            "Five instructions from one thread can take the place of 3,072 copies and their addresses.",
            uses=("TMA load",),
        ),
        Pass(
            "wgmma",
            "A warpgroup multiplies from shared memory",
            "result-only",
            "If the tensor cores read the tiles themselves, nothing has to pass through registers.",
            uses=WGMMA,
        ),
        Pass(
            "specialize",
            "A producer and its consumers",
            "result-only",
            "With no barrier for the whole block, the next products are queued before the last ones end.",
            uses=WGMMA,
        ),
        Pass(
            "persistent",
            "One block for each SM",
            "result-only",
            "A block that stays can fetch its next tile while it stores its last, in an order that suits L2.",
            uses=WGMMA,
        ),
        Pass(
            "cluster",
            "Two blocks share their copies",
            "result-only",
            "Blocks that need the same tile of b can each fetch half of it for both.",
            uses=(*WGMMA, "multicast"),
        ),
        Pass(
            "epilogue",
            "Let the TMA store",
            "result-only",
            "Sums that leave through shared memory go as whole lines, and hold the warps up for less time.",
            uses=(*WGMMA, "multicast", "TMA store"),
        ),
        Pass(
            "fit",
            "Fit the work to the card",
            "exploration",
            "Where large tiles would leave SMs idle, narrower tiles or slices of k can give them all work.",
            uses=(*WGMMA, "multicast"),
        ),
    ),
    questions={
        "release": (
            "A consumer releases the stage of the turn before, and not that of the present one. What would go "
            "wrong if it released the present one at the same place? Would a test be sure to show it?"
        ),
        "parity": (
            "A barrier keeps only whether its round is odd or even. Why can a consumer never be two rounds "
            "behind on a `full` barrier, and so mistake one round for another?"
        ),
        "small": (
            "At 1024 cubed the kernel of pass 6 is far behind cuBLAS. How many SMs have work to do? Why not "
            "use the narrow tile that cures this at 4096 cubed too?"
        ),
    },
)
