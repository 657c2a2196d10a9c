"""A roofline on which the card can be changed. The kernels are estimated again for each."""

from dataclasses import replace
from functools import partial

from kernellab.core.card import Arithmetic
from kernellab.core.cards import DEFAULT_CARD, CardModel, find_card, known_cards
from kernellab.core.errors import KernellabError
from kernellab.core.estimates import rounded_ms
from kernellab.figures.roofline import draw_roofline
from kernellab.judge.lab_state import LabState
from kernellab.judge.roofline import Job, estimated_roofline, lab_roofline
from kernellab.judge.speed import SpeedReport
from kernellab.views.document import Panel, Picture
from kernellab.views.explorers.choices import Choices
from kernellab.views.explorers.runs import Replays


def _menu(cards: list[CardModel]) -> dict[str, CardModel]:
    return {card.name + " (unchecked)" * (not card.measured): card for card in cards}


def explore_roofline(state: LabState, speeds: SpeedReport, choices: Choices) -> Picture:
    problem, own = state.definition.problem, state.results.card
    cards = [
        card
        for card in ([own, *state.lab.course.cards(), *known_cards().values()] if own else [])
        if problem.runs_on(card.card)
    ]
    options: dict[str, CardModel | None] = {f"this {speeds.gpu}": own} if speeds.measured else {}
    options |= _menu([card for card in cards if not (speeds.measured and card.is_called(speeds.gpu))])
    card = choices.menu("card", options or {"": own})
    is_here = speeds.measured and choices.controls["card"].value == next(iter(options))
    estimates = state.estimates(card) if card else dict.fromkeys(state.ladder)
    shown = speeds if is_here or not speeds.measured else replace(speeds, measured=False, passes={}, peers={})
    roofline = lab_roofline(state.definition, card, estimates, shown)
    return Picture(
        f"Picture: the roofline, with every pass. {roofline.title}", partial(draw_roofline, roofline)
    )


def explore_estimate(replays: Replays, choices: Choices) -> Picture | Panel:
    """With no spec, the work is the FLOPs that ran, and an array's bytes are compulsory up to its size."""
    replay = replays.cases[replays.counted]()
    counters, sizes = replay.run.counters, {buffer.name: buffer.nbytes for buffer in replay.plan.buffers}
    arithmetic: Arithmetic = (
        "wgmma" if counters.wgmma_flops else "mma.sync" if counters.flops_tensor else "float32"
    )
    flops = counters.flops_tensor or counters.flops_fp16 + counters.flops_fp32 + counters.flops_fp64
    compulsory = sum(
        min(moved, sizes.get(name, moved))
        for by_array in (counters.load_bytes_by_array, counters.store_bytes_by_array)
        for name, moved in by_array.items()
    )
    if not compulsory:
        return Panel(f"{replays.name} touches no global memory, so it has no place on a roofline.")
    job = Job(flops, "FLOP", compulsory, arithmetic) if flops else Job(compulsory, "byte", compulsory, None)
    cards = known_cards()
    card = choices.menu(
        "card", _menu([cards.get(replay.card.name) or find_card(DEFAULT_CARD), *cards.values()])
    )
    try:
        estimate = replay.estimate(card)
    except KernellabError as error:
        return Panel(f"There is no estimate of {replays.name} for the {card.name}.", lead=(str(error),))
    words = (
        f"{replays.name} takes an estimated {rounded_ms(estimate.ms)} ms on the {card.name} "
        f"({estimate.error}). What holds it back: {estimate.bound_by}."
    )
    return Picture(
        words, partial(draw_roofline, estimated_roofline(job, card, {replays.name.strip("`"): estimate}))
    )
