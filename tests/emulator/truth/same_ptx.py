"""Profile on a card the very PTX that the emulator runs, so that only the assembler lies between them.

python -m tests.emulator.truth.same_ptx pack BUNDLE SUITE...   # needs no GPU, but the toolkit's own ptxas
python -m tests.emulator.truth.same_ptx record BUNDLE FOLDER   # on a Hopper card, with any toolkit

A kernel whose machine code has YIELD instructions is profiled a second time with NOPs in their place.
"""

import ctypes
import json
import lzma
import pickle
import struct
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import cupy as cp
from cuda.bindings import driver

from kernellab.core.card import EMULATED_CARD
from kernellab.core.plan import Launch, parameter_bytes
from kernellab.direct.buffers import gather
from kernellab.direct.emulate import plan_launch
from kernellab.frontends import cuda_c
from kernellab.tracing.launches import parameter_names
from tests.emulator.harness import ptx_launch
from tests.emulator.truth import record
from tests.emulator.truth.case import Ptx

TOOLKIT = "{}.{}".format(*cuda_c.version())
COUNTS = {key: metric for key, metric in record.METRICS.items() if key.startswith(("global", "shared"))}
WITHOUT_YIELD = " without YIELD"
YIELD, NOP = 0x946, 0x918


@dataclass(frozen=True)
class Packed:
    cubin: bytes
    launch: Launch
    parameters: list[str]


def without_yield(cubin):
    """An instruction is 16 bytes: its opcode is in the lowest 12 bits, and its scheduling in the highest 23."""
    patched = bytearray(cubin)
    (table,), (size, count) = struct.unpack_from("<Q", cubin, 0x28), struct.unpack_from("<HH", cubin, 0x3A)
    for header in range(table, table + size * count, size):
        flags, _, start, length = struct.unpack_from("<4Q", cubin, header + 8)
        for at in range(start, start + length, 16) if flags & 4 else ():  # SHF_EXECINSTR
            low, high = struct.unpack_from("<QQ", cubin, at)
            if low & 0xFFF == YIELD:
                struct.pack_into("<QQ", patched, at, low & 0xF000 | NOP, high >> 41 << 41)
    return bytes(patched)


def assemble(ptx, entry):
    """The whole program at once, as CuPy and Numba build it. A linker knows less of how arrays are aligned."""
    with tempfile.TemporaryDirectory() as folder:
        source, cubin = Path(folder) / "kernel.ptx", Path(folder) / "kernel.cubin"
        source.write_text(ptx)
        subprocess.run(["ptxas", "-arch=sm_90", "-e", entry, source, "-o", cubin], check=True)
        return cubin.read_bytes()


def pack_case(case):
    if isinstance(case.kernel, Ptx):
        names = [f"array{number}" for number in range(len(case.args()))]
        step = ptx_launch(names, case.grid, case.block, case.shared_bytes)
        return Packed(assemble(case.kernel.text, step.entry), step, names)
    names = parameter_names(case.kernel, EMULATED_CARD)
    plan, _ = plan_launch(case.kernel, case.grid, case.block, case.args(), case.shared_bytes)
    step = plan.launches[0]
    return Packed(assemble(plan.modules[0].ptx, step.entry), step, names)


def pack(bundle, *suites):
    cases = {f"{suite}:{case.name}": case for suite in suites for case in record.cases_of(suite)}
    packed = {name: vars(pack_case(case)) for name, case in cases.items() if case.profiled and not case.fault}
    Path(bundle).write_bytes(lzma.compress(pickle.dumps((TOOLKIT, packed))))


def unpack(bundle):
    toolkit, fields = pickle.loads(lzma.decompress(Path(bundle).read_bytes()))
    launches = {name: Packed(**values) for name, values in fields.items()}
    for name, packed in list(launches.items()):
        if (patched := without_yield(packed.cubin)) != packed.cubin:
            launches[name + WITHOUT_YIELD] = replace(packed, cubin=patched)
    return toolkit, launches


def checked(result):
    status, *values = result
    assert status == driver.CUresult.CUDA_SUCCESS, status
    return values[0] if values else None


def launch(case, packed):
    arrays = {name: cp.asarray(array) for name, array in gather(packed.parameters, case.args())[1].items()}
    step = packed.launch
    module = checked(driver.cuModuleLoadData(packed.cubin))
    function = checked(driver.cuModuleGetFunction(module, step.entry.encode()))
    values = [
        ctypes.create_string_buffer(data, len(data))
        for data in parameter_bytes(step, lambda name: arrays[name].data.ptr)
    ]
    pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
    shape = (function, *step.grid, *step.block, step.shared_bytes, 0, ctypes.addressof(pointers))
    cp.cuda.profiler.start()
    checked(
        driver.cuLaunchCooperativeKernel(*shape) if step.cooperative else driver.cuLaunchKernel(*shape, 0)
    )
    cp.cuda.Device().synchronize()
    cp.cuda.profiler.stop()
    checked(driver.cuModuleUnload(module))


def launch_named(bundle, *names):
    launches = unpack(bundle)[1]
    for name in names:
        suite, own = name.removesuffix(WITHOUT_YIELD).split(":")
        launch(next(case for case in record.cases_of(suite) if case.name == own), launches[name])


def profile(bundle, folder):
    toolkit, launches = unpack(bundle)
    counters = record.profile(list(launches), COUNTS, [__spec__.name, "launch", bundle])
    gpu = cp.cuda.runtime.getDeviceProperties(0)["name"].decode()
    for suite in {name.split(":")[0] for name in counters}:
        truth = {"gpu": gpu, "toolkit": toolkit, "counters": record.of_suite(suite, counters)}
        (Path(folder) / f"{suite}.json").write_text(json.dumps(truth, indent=1) + "\n")


if __name__ == "__main__":
    {"pack": pack, "record": profile, "launch": launch_named}[sys.argv[1]](*sys.argv[2:])
