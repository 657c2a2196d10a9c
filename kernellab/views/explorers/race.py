"""A race, as its two accesses."""

import math

from kernellab.core.evidence import WARP_SIZE, Race, RacingAccess
from kernellab.core.plan import Launch, position
from kernellab.figures.race import Side, draw_race
from kernellab.views.document import Panel, Picture
from kernellab.views.explorers.choices import Choices
from kernellab.views.explorers.runs import Replays

_DOES = {"load": "reads", "store": "writes", "atomic": "updates"}


def _side(access: RacingAccess, launch: Launch) -> Side:
    who = "an asynchronous copy"
    if access.thread is not None:
        block, rank = divmod(access.thread, math.prod(launch.block))
        who = (
            f"thread {position(rank, launch.block)} of block {position(block, launch.grid)}: "
            f"warp {rank // WARP_SIZE}, lane {rank % WARP_SIZE}"
        )
    code = f"line {access.line}: {access.source}" if access.line else "(in a library's code)"
    return Side(who, _DOES[access.operation], access.operation != "load", code)


def _gap(race: Race, launch: Launch) -> str:
    if race.earlier.thread is None or race.later.thread is None:
        return "No wait for the copy stands here, so it may land too late."
    if race.earlier.thread // math.prod(launch.block) != race.later.thread // math.prod(launch.block):
        return "They are in different blocks, so no barrier could order them."
    if race.same_instruction:
        return "It is one instruction, and either value may be the one that stays."
    return "No barrier stands here, so either may come first."


def explore_race(replays: Replays, choices: Choices) -> Picture | Panel:
    racy = next((case for case, make in replays.cases.items() if make().run.races), None)
    if racy is None:
        others = next(filter(None, (make().run.findings for make in replays.cases.values())), ())
        lead = tuple(f"[{finding.kind}] {finding.message}" for finding in others)
        return Panel(f"{replays.name}: no two threads were seen to race.", lead=lead)
    case, replay = replays.choose_case(choices, racy)
    races = {
        f"{n}: lines {race.earlier.line} and {race.later.line}, on {race.array}": race
        for n, race in enumerate(replay.run.races, 1)
    }
    if not races:
        return Panel(f"{replays.name}: no two threads were seen to race in this case.", lead=(case,))
    race = choices.menu("race", races)
    launch = replay.launches[race.launch].launch
    sides, gap = [_side(access, launch) for access in (race.earlier, race.later)], _gap(race, launch)
    array = f"{'shared ' * (race.space == 'shared')}{race.array or 'memory'}"
    heading = [
        f"{replays.name}: a race on element {race.elements.start:,} of {array}",
        f"{case}The emulator ran the upper access first. A card may not.",
    ]
    first, second = (f"{side.who}, {side.does} at {side.code}" for side in sides)
    return Picture(
        "\n".join([*heading, first, gap, second]),
        lambda: draw_race(heading, sides, gap, array, race.elements, race.size, race.message),
    )
