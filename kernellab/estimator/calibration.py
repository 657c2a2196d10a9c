"""Measure a card's rates, each with a microbenchmark of its own from probes.cu."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import cupy
import numpy as np

from kernellab.core.cards import CardModel, name_for
from kernellab.core.evidence import SECTOR_BYTES, WARP_SIZE
from kernellab.core.rates import Atomics, Bandwidth, Latencies, Pipe, Rates
from kernellab.estimator.lifetime import overlapped
from kernellab.estimator.machine_code import MachineInstruction, disassemble
from kernellab.estimator.reuse import LINE_BYTES
from kernellab.estimator.units import SCHEDULERS
from kernellab.frontends.cuda_c import compile_source
from kernellab.gpu.ceilings import measure_ceilings
from kernellab.gpu.probe import Gpu
from kernellab.gpu.timing import measure

_SOURCE = Path(__file__).with_name("probes.cu")
_PIPES = (
    "float32",
    "float64",
    "float16",
    "multiply",
    "wide",
    "logic",
    "special",
    "convert",
    "shuffle",
    "barrier",
)
_ROUND = 64  # instructions
_THREADS = 256
_VECTOR = 16  # bytes
_KB, _MB = 2**10, 2**20
_SAMPLES = 15


def calibrate(gpu: Gpu) -> CardModel:
    card = gpu.card
    name, aliases = name_for(card.name)
    rates = _Calibration(gpu, _Probes(gpu).ns).rates()
    return CardModel(replace(card, name=name), measure_ceilings(), rates, True, aliases)


def _largest_bytes(gpu: Gpu) -> int:
    """Of the memory that a probe goes through: far more than L2 holds."""
    return min(2**30, 2 ** int(math.log2(gpu.memory_bytes / 8)))


class _Probes:
    def __init__(self, gpu: Gpu) -> None:
        self.module = cupy.RawModule(code=_SOURCE.read_text())
        self.half = _largest_bytes(gpu)
        self.memory = cupy.empty(2 * self.half + _MB, np.uint8)

    def ns(
        self,
        name: str,
        grid: int,
        block: int,
        *numbers: int,
        shared: int = 0,
        times: int = 1,
        graph: bool = False,
    ) -> float:
        """Every probe takes the memory first, and finds zeros in it."""
        kernel = self.module.get_function(name)
        kernel.max_dynamic_shared_size_bytes = shared
        args = (self.memory, *map(np.uint32, numbers))
        self.memory.fill(0)

        def enqueue() -> None:
            for _ in range(times):
                kernel((grid,), (block,), args, shared_mem=shared)

        return measure(_as_graph(enqueue) if graph else enqueue, most=_SAMPLES).p50 * 1e6


def _as_graph(enqueue: Callable[[], None]) -> Any:
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        enqueue()
        return stream.end_capture().launch


class _Calibration:
    def __init__(self, gpu: Gpu, ns: Callable[..., float]) -> None:
        self.gpu, self.card, self.timed, self.large = gpu, gpu.card, cache(ns), _largest_bytes(gpu)
        self.sms = self.card.sm_count
        self.filling = self.sms * self.card.max_threads_per_sm // _THREADS  # blocks
        self.small = 2 ** int(math.log2(gpu.l2_bytes / 8))  # bytes that surely stay in L2
        self.launch = self.timed("nothing", 1, WARP_SIZE)
        self.clock = 4_000_000 / self.ns("count_cycles", 1, 1, 4_000_000)

    def ns(self, name: str, grid: int, block: int, *numbers: int, **how: int) -> float:
        return max(self.timed(name, grid, block, *numbers, **how) - self.launch, 1)

    def each(self, name: str, grid: int, block: int, *numbers: int, rounds: int) -> float:
        """The nanoseconds for one more round."""
        short, long = (self.ns(name, grid, block, *numbers, n) for n in (rounds, 2 * rounds))
        return max(long - short, long / 10) / rounds

    def on_an_sm(self, name: str, *numbers: int, rounds: int) -> float:
        """The cycles for one warp's round, when the SM is full of them."""
        warps = self.card.max_threads_per_sm // WARP_SIZE
        return self.each(name, self.filling, _THREADS, *numbers, rounds=rounds) * self.clock / warps

    def in_a_warp(self, name: str, *numbers: int, rounds: int) -> float:
        """The cycles for one round, when a warp has the card to itself."""
        return self.each(name, 1, WARP_SIZE, *numbers, rounds=rounds) * self.clock

    def loop(self, name: str) -> Sequence[MachineInstruction]:
        capability = self.card.compute_capability
        ptx = compile_source(_SOURCE.read_text(), "nothing", (), capability).module.ptx
        loops = (block for block in disassemble(ptx, name, capability) if block.jumps_to is block)
        return max((block.instructions for block in loops), key=len)

    def load_latency(self, name: str, footprint: int, stride: int, rounds: int) -> float:
        """Without the cycles in which the next address is worked out."""
        loop = self.loop(name)
        own = sum(each.stall for each in loop) / sum(each.opcode == "LDG" for each in loop)
        return self.in_a_warp(name, footprint - 1, stride, rounds=rounds) - own

    def rates(self) -> Rates:
        pipes = {
            name: Pipe(
                self.on_an_sm(f"{name}_rate", rounds=64) / _ROUND,
                self.in_a_warp(f"{name}_chain", rounds=256) / _ROUND,
            )
            for name in _PIPES
        }
        latencies = self.latencies()
        pipes["constant"] = Pipe(self.on_an_sm("read_constant", 1, rounds=256) / WARP_SIZE, latencies.shared)
        dram, l2 = self.dram(), self.in_l2(self.filling, _THREADS, self.small)
        copying = self.ns(
            "copy_vector", self.large // _VECTOR // _THREADS, _THREADS, self.large - 1, _VECTOR, 0, 1
        )
        warmed = 2 ** math.ceil(math.log2(2 * self.gpu.l2_bytes))
        return Rates(
            clock_ghz=self.clock,
            pipes=pipes,
            latencies=latencies,
            l1_bytes=self.l1_bytes(latencies),
            l2_bytes=self.l2_bytes(),
            one_sm=self.in_l2(1, self.card.max_threads_per_block, self.small),
            l2=l2,
            dram=dram,
            mixing_ns=max(copying / self.large - 1 / dram.read_bytes - 1 / dram.write_bytes, 0),
            cold_us=max(self.once("read_vector", warmed) - warmed / dram.read_bytes, 0) / 1e3,
            atomics=self.atomics(),
            launch_us=self.timed("store_once", 1, WARP_SIZE) / 1e3,
            next_launch_us=self.following(),
            graph_launch_us=self.following(graph=True),
            blocks_per_ns=self.sms * 2048 / self.ns("nothing", self.sms * 2048, WARP_SIZE),
            overlap_of_units=self.overlap_of_units(),
            overlap_of_latency=self.overlap_of_latency(dram),
        )

    def following(self, **how: bool) -> float:
        few, many = (self.timed("store_once", self.sms, _THREADS, times=times, **how) for times in (10, 50))
        return (many - few) / 40 / 1e3

    def latencies(self) -> Latencies:
        shared_bytes, most = self.card.max_shared_bytes_per_block, self.card.max_threads_per_block
        small, large = (
            self.ns("store_once", self.sms * 256, threads, shared=shared_bytes) / 256 * self.clock
            for threads in (WARP_SIZE, most)
        )
        each_warp = max(large - small, 0) / (most // WARP_SIZE - 1)
        alone, together = (
            self.ns("copy_word", self.sms * 256, threads, self.large // 4, shared=shared_bytes)
            / 256
            * self.clock
            for threads in (WARP_SIZE, most)
        )
        turn = self.in_a_warp("branch_chain", rounds=256) / _ROUND
        return Latencies(
            branch=max(turn - sum(each.stall for each in self.loop("branch_chain")), 0),
            shared=self.in_a_warp("chase_shared", rounds=8192),
            l1=self.load_latency("chase_l1", 8 * _KB, LINE_BYTES, 8192),
            l2=self.load_latency("chase_word", 128 * _KB, LINE_BYTES, 4096),
            dram=self.load_latency("chase_word", self.large, 33 * LINE_BYTES, 2048),
            fence=self.in_a_warp("fence_chain", rounds=4) / _ROUND,
            block=small - each_warp,
            warp=each_warp,
            slowest_warp=max((together - alone) / (most // WARP_SIZE - 1) - each_warp, 0),
        )

    def l1_bytes(self, latencies: Latencies) -> int:
        """The first loads of a chase come from L2. The later ones do if it goes round more than L1 holds."""

        def misses(size: int) -> bool:
            cycles = self.in_a_warp("chase_around", size, rounds=4 * size // LINE_BYTES)
            return cycles > (latencies.l1 + latencies.l2) / 2

        return next(
            (size for size in range(32 * _KB, 1024 * _KB, 16 * _KB) if misses(size + 16 * _KB)), 1024 * _KB
        )

    def l2_bytes(self) -> int:
        """Blocks that read the same lines in no order have hits in proportion to L2's share of them."""
        footprint = 2 ** math.ceil(math.log2(2 * self.gpu.l2_bytes))
        lines = (self.filling, _THREADS, footprint - 1, _VECTOR, WARP_SIZE)
        far = self.each("read_vector", *lines[:2], self.large - 1, *lines[3:], rounds=128)
        hits = 1 - self.each("read_vector", *lines, rounds=128) / far
        return int(np.clip(hits * footprint, self.gpu.l2_bytes / 2, self.gpu.l2_bytes))

    def once(self, name: str, nbytes: int) -> float:
        return self.ns(name, nbytes // _VECTOR // _THREADS // 4, _THREADS, self.large - 1, _VECTOR, 0, 4)

    def scattered(self, name: str, grid: int, block: int, footprint: int, rounds: int, run: int = 1) -> float:
        """Sectors in each nanosecond. So many lanes in a `run` share each."""
        ns = self.each(name, grid, block, footprint - 1, SECTOR_BYTES // run, run, rounds=rounds)
        return grid * block / run / ns

    def dram(self) -> Bandwidth:
        read, written = (
            self.large * 0.75 / max(self.once(name, self.large) - self.once(name, self.large // 4), 1)
            for name in ("read_vector", "write_vector")
        )
        everywhere = self.filling, _THREADS, self.large
        # Whole sectors are written, since DRAM would have to read the rest of one.
        places = (
            self.scattered("read_word", *everywhere, 32),
            self.scattered("write_word", *everywhere, 256, 8),
        )
        return Bandwidth(read, written, *places)

    def in_l2(self, grid: int, block: int, footprint: int) -> Bandwidth:
        rounds = 256 if grid > 1 else 1024
        read, written = (
            grid
            * block
            * _VECTOR
            / self.each(name, grid, block, footprint - 1, _VECTOR, WARP_SIZE, rounds=rounds)
            for name in ("read_vector", "write_vector")
        )
        names = ("read_word", "write_word")
        return Bandwidth(
            read, written, *(self.scattered(name, grid, block, footprint, rounds // 4) for name in names)
        )

    def atomics(self) -> Atomics:
        def a_pass(name: str, footprint: int, lanes: int) -> float:
            """So many `lanes` of a warp are served in each."""
            ns = self.each(name, self.filling, _THREADS, footprint - 1, 4, 0, rounds=2)
            return ns / (self.filling * _THREADS / lanes)

        return Atomics(
            integer_ns=a_pass("add_integer", 4, 1),
            float_ns=a_pass("add_float", 4, 1),
            slice_ns=a_pass("add_integer", LINE_BYTES, SECTOR_BYTES // 4),
            spread_ns=1 / self.scattered("add_integer", self.filling, _THREADS, self.small, 32),
            shared_cycles=self.on_an_sm("add_shared_integer", WARP_SIZE, rounds=256) / WARP_SIZE,
            retry_cycles=self.on_an_sm("add_shared_float", WARP_SIZE, rounds=16) / WARP_SIZE,
        )

    def overlap_of_units(self) -> float:
        loop = self.loop("read_and_compute")
        issuing = len(loop) / SCHEDULERS / sum(each.opcode == "LDS" for each in loop)
        reading = self.on_an_sm("read_shared", 1, rounds=1024)
        return _power([issuing, reading], self.on_an_sm("read_and_compute", rounds=1024))

    def overlap_of_latency(self, dram: Bandwidth) -> float:
        """With just so many loads on their way that DRAM's bandwidth and its latency would allow the same."""
        request = WARP_SIZE * _VECTOR
        alone = self.each("chase_vector", 1, WARP_SIZE, self.large - 1, 9 * request, rounds=1024)
        warps = int(np.clip(round(alone * dram.read_bytes / request / self.sms), 1, WARP_SIZE))
        in_flight = self.sms * warps * request
        chase = ("chase_vector", self.sms, warps * WARP_SIZE, self.large - 1, in_flight)
        return _power(
            [alone, in_flight / dram.read_bytes], self.each(*chase, rounds=self.large // in_flight // 2)
        )


def _power(alone: list[float], together: float) -> float:
    """The p for which `overlapped` gives what was measured."""
    return min(np.arange(1, 16.01, 0.05).tolist(), key=lambda power: abs(overlapped(alone, power) - together))
