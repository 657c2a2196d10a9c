"""Time sets of kernels on this machine's card, as `kernellab bench` does, and write FOLDER/SET.json.

python -m benchmarks.estimates.measure FOLDER fresh everyday unseen held_out development course
"""

import json
import multiprocessing
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from kernellab.core.card import Card
from kernellab.gpu import run, timing
from kernellab.gpu.link import link
from kernellab.gpu.memory import make_arrays
from kernellab.gpu.probe import require_gpu, versions

SAMPLES = 9
_COUNTER_BYTES = 2**16  # an array this small may hold counters, and is set afresh for each sample


def _time(name: str, number: int, card: Card, lock: Any) -> tuple[str, dict[str, Any]]:
    """Compiles beside other processes, and then has the card to itself."""
    timed = import_module(f"benchmarks.estimates.{name}").LAUNCHES[number]
    try:
        plan, inputs = timed.prepare(card)
        for module in plan.modules:
            link(module.ptx, card.compute_capability)
        values = {b.name: found for b in plan.made_ahead if (found := inputs(b.name)) is not None}
        with lock:
            arrays = make_arrays(plan.made_ahead, values)
            small = [(arrays[k], arrays[k].copy()) for k in values if arrays[k].nbytes < _COUNTER_BYTES]

            def restore() -> None:
                for array, original in small:
                    array[...] = original

            ms = timing.measure(run.load(plan, arrays, card), restore, SAMPLES).p50
    except Exception as error:
        print(f"{timed.name} failed: {error!r}")
        return timed.name, {}
    return timed.name, {"ms": ms} | ({"source": timed.source_hash} if name == "course" else {})


def main(folder: Path, sets: list[str]) -> None:
    card, spawn = require_gpu("Timing").card, multiprocessing.get_context("spawn")
    folder.mkdir(parents=True, exist_ok=True)
    with spawn.Manager() as manager:
        lock = manager.Lock()
        for name in sets:
            launches = import_module(f"benchmarks.estimates.{name}").LAUNCHES
            jobs = {timed.name: (name, number, card, lock) for number, timed in enumerate(launches)}
            with spawn.Pool(12) as pool:
                times = dict(pool.starmap(_time, jobs.values(), 3))
            # A launch that the card stops spoils its process for those after it.
            with spawn.Pool(12, maxtasksperchild=1) as pool:
                times |= dict(pool.starmap(_time, [jobs[key] for key in times if not times[key]], 1))
            record = {"gpu": card.name, "versions": versions(), "times": times}
            (folder / f"{name}.json").write_text(json.dumps(record, indent=1) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
