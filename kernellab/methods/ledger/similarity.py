"""Whether two short sentences are about the same idea. It goes by their words, and knows no synonyms."""

import re

from rapidfuzz import fuzz

# Grammar, and the words that every hypothesis about speed has.
_EMPTY = frozenset(
    re.findall(
        r"\w+",
        "a an the of to in on at by for from with into and or but so if then than that this these it its is are "
        "be been was were will would should could can may might do does i we my our as up out again "
        "use using used try trying make makes made get gets give gives go goes run runs help helps "
        "fast faster quick quicker speed speeds speedup time times much improve improves better",
    )
)
_ENDING = re.compile(r"(?<=\w{3})(ings?|ed|ers?|est|es|s|e)$")


def are_alike(one: str, other: str) -> bool:
    first, second = sorted((_stems(one), _stems(other)), key=len)
    if not first:
        return one.casefold().split() == other.casefold().split()
    shared = sum(any(_same(stem, candidate) for candidate in second) for stem in first)
    return 2 * shared >= 0.6 * (len(first) + len(second)) or shared == len(first) >= 2


def _stems(text: str) -> set[str]:
    words = (word for word in re.findall(r"[^\W_]+", text.casefold()) if word not in _EMPTY)
    return {re.sub(r"([a-z])\1$", r"\1", _ENDING.sub("", word)) for word in words}


def _same(one: str, other: str) -> bool:
    """Allows for a slip of the keyboard in a longer word."""
    return one == other or (one.isalpha() and min(len(one), len(other)) >= 4 and fuzz.ratio(one, other) >= 80)
