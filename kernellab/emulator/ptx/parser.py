"""Parse PTX. The text may come from a stranger: every size is bounded and nothing is evaluated."""

import itertools
import math
import re
import struct
from collections.abc import Callable
from typing import NoReturn, TypeVar

from kernellab.core.errors import InvalidPlan
from kernellab.emulator.ptx.syntax import (
    TYPE_BITS,
    Address,
    Frames,
    Function,
    Immediate,
    Instruction,
    LabelDeclaration,
    Name,
    Operand,
    Scope,
    Sink,
    Unit,
    Variable,
    Vector,
    too_large,
)

MAX_CHARACTERS = 6 << 20
MAX_TOKENS = 800_000
MAX_NESTING = 48
MAX_FRAMES = 32
MAX_VARIABLE_BYTES = 1 << 30

SPACES = frozenset({"reg", "param", "local", "shared", "const", "global", "tex"})
LINKAGES = frozenset({".visible", ".extern", ".weak", ".common"})
HANDLE_TYPES = frozenset({"texref", "surfref", "samplerref"})

_TOKEN = re.compile(
    r"""//[^\n]* | /\*.*?(?:\*/|\Z) | \.section\s[^}]*\}?
      | ( \.(?:loc|file|version|target|address_size)[ \t][^\n]*
        | "[^"\n]*"?
        | \.\w+
        | [A-Za-z_$%][\w$]*(?:(?:\.|::)[\w$]+)*
        | \d+\.\d*(?:[eE][+-]?\d+)? | \d\w*
        | \S )""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_PLACE = r"(\d{1,9})\s+(\d{1,9})\s+(\d{1,9})"
_LOC = re.compile(rf"\.loc\s+{_PLACE}(?:.*inlined_at\s+{_PLACE})?", re.ASCII)
_FILE = re.compile(r'\.file\s+(\d{1,9})\s+"((?:[^"\\]|\\.)*)"', re.ASCII)
_IDENTIFIER = re.compile(r"[A-Za-z_$%]")
_INTEGER = re.compile(r"(0[xX][0-9a-fA-F]{1,16}|0[bB][01]{1,64}|0[0-7]{0,22}|[1-9][0-9]{0,19})U?")
_HEX_FLOAT = re.compile(r"0[fF][0-9a-fA-F]{8}|0[dD][0-9a-fA-F]{16}")
_DECIMAL_FLOAT = re.compile(r"[0-9]{1,40}\.[0-9]{0,60}(?:[eE][+-]?[0-9]{1,4})?")

Item = TypeVar("Item")


def parse(text: str) -> Unit:
    if len(text) > MAX_CHARACTERS:
        raise too_large(f"{len(text):,} characters, of at most {MAX_CHARACTERS:,}")
    return _Parser(text).unit()


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = [token for token in _TOKEN.findall(text.rstrip("\0")) if token]
        if len(self.tokens) > MAX_TOKENS:
            raise too_large(f"{len(self.tokens):,} tokens, of at most {MAX_TOKENS:,}")
        self.tokens.append("")  # the end, which `take` refuses
        self.position = 0
        self.files: dict[int, str] = {}
        self.frames: Frames = ()
        self.frames_at: dict[tuple[str, ...], Frames] = {}

    def fail(self, expected: str) -> NoReturn:
        """Complain of the token that was taken last."""
        matches = (match for match in _TOKEN.finditer(self.text) if match[1])
        match = next(itertools.islice(matches, max(self.position - 1, 0), None), None)
        if match is None:
            raise InvalidPlan(f"Malformed PTX: it ends where {expected} should be.")
        line = self.text.count("\n", 0, match.start()) + 1
        raise InvalidPlan(f"Malformed PTX at its line {line}: expected {expected}, found {match[1][:40]!r}.")

    def peek(self) -> str:
        return self.tokens[self.position]

    def take(self) -> str:
        token = self.tokens[self.position]
        self.position += 1
        if not token:
            self.fail("the rest of a statement")
        return token

    def accept(self, token: str) -> bool:
        found = self.tokens[self.position] == token
        self.position += found
        return found

    def expect(self, token: str) -> None:
        if self.take() != token:
            self.fail(repr(token))

    def identifier(self) -> str:
        token = self.take()
        if not _IDENTIFIER.match(token):
            self.fail("a name")
        return token

    def separated(self, item: Callable[[], Item], closer: str) -> tuple[Item, ...]:
        if self.accept(closer):
            return ()
        items = [item()]
        while self.accept(","):
            items.append(item())
        self.expect(closer)
        return tuple(items)

    def number(self) -> Immediate:
        negative = self.accept("-")
        token = self.take()
        if match := _INTEGER.fullmatch(token):
            value = int(match[1], 8 if match[1].isdigit() and token[0] == "0" else 0)
            return Immediate(-value if negative else value)
        if _HEX_FLOAT.fullmatch(token):
            value, bits = int(token[2:], 16), 4 * len(token[2:])
        elif _DECIMAL_FLOAT.fullmatch(token):
            value, bits = int.from_bytes(struct.pack("<d", float(token)), "little"), 64
        else:
            self.fail("a number")
        return Immediate(value ^ (negative << (bits - 1)), bits)

    def integer(self, low: int = 0, high: int = MAX_VARIABLE_BYTES) -> int:
        number = self.number()
        if number.float_bits or not low <= number.value <= high:
            self.fail(f"a whole number from {low:,} to {high:,}")
        return number.value

    def displacement(self) -> int:
        return self.integer(-(2**63), 2**63 - 1) if self.accept("+") or self.peek() == "-" else 0

    def unit(self) -> Unit:
        if not self.take().startswith(".version"):
            self.fail("a .version directive")
        functions: dict[str, Function] = {}
        variables: dict[str, Variable] = {}
        while token := self.peek():
            if token in LINKAGES:
                self.take()
            elif token in (".entry", ".func"):
                function = self.function()
                if function.body is not None or function.name not in functions:
                    functions[function.name] = function
            elif token[1:] in SPACES:
                variables.update((variable.name, variable) for variable in self.declaration())
            else:
                self.directive()
        return Unit(functions, variables, self.files)

    def directive(self) -> None:
        token = self.take()
        if match := _LOC.match(token):
            self.locate(match.groups())
        elif match := _FILE.match(token):
            self.files[int(match[1])] = match[2].replace("\\\\", "\\")
        elif token == ".pragma":
            self.separated(self.take, ";")
        elif not (token.startswith(".target") or token.split()[:2] == [".address_size", "64"]):
            self.fail("a directive of 64-bit PTX")

    def locate(self, fields: tuple[str, ...]) -> None:
        place, caller = fields[:3], fields[3:]
        file, line = int(place[0]), int(place[1])
        outer = self.frames_at.get(caller, ((int(caller[0]), int(caller[1])),)) if caller[0] else ()
        if line:
            outer = outer[-MAX_FRAMES:]
            between = [frame for frame in outer if frame[0] == file][1:-1]
            outer = ((file, line), *(frame for frame in outer if frame not in between))
        self.frames = self.frames_at[place] = outer

    def function(self) -> Function:
        is_entry = self.take() == ".entry"
        results = self.separated(self.parameter, ")") if self.accept("(") else ()
        name = self.identifier()
        parameters = self.separated(self.parameter, ")") if self.accept("(") else ()
        bounds = {}
        while self.peek().startswith("."):
            if self.peek() == ".pragma":
                self.directive()
                continue
            key = self.take()[1:]
            values = [self.integer()] if self.peek()[:1].isdigit() else []
            while self.accept(","):
                values.append(self.integer())
            bounds[key] = tuple(values[:3])
        self.frames = ()
        body = None if self.accept(";") else self.scope(0)
        return Function(name, is_entry, results, parameters, body, bounds)

    def parameter(self) -> Variable:
        return self.variable(*self.attributes())

    def declaration(self) -> tuple[Variable, ...]:
        attributes = self.attributes()
        return self.separated(lambda: self.variable(*attributes), ";")

    def attributes(self) -> tuple[str, str, int, int]:
        """The space, type, vector length and alignment that begin a declaration."""
        space = self.take()[1:]
        if space not in SPACES:
            self.fail("a state space")
        kind, length, align, is_pointer = "", 1, 0, False
        while self.peek().startswith("."):
            word = self.take()[1:]
            if word == "align":
                stated = self.integer(1, 1 << 16)
                align = align if is_pointer else stated
            elif word in TYPE_BITS or word in HANDLE_TYPES:
                kind = word if word in TYPE_BITS else "b64"
            elif word in ("v2", "v4"):
                length = int(word[1])
            elif word == "attribute":
                self.expect("(")
                self.separated(self.take, ")")
            elif word == "ptr" or (is_pointer and word in SPACES):
                is_pointer = True
            else:
                self.fail("a type")
        if not kind or align & (align - 1):
            self.fail("a type, and an alignment that is a power of two")
        return space, kind, length, align

    def variable(self, space: str, kind: str, length: int, align: int) -> Variable:
        name = self.identifier()
        item_bytes = math.ceil(TYPE_BITS[kind] / 8)
        size, count = item_bytes * length, None
        if self.accept("<"):
            count = self.integer()
            self.expect(">")
        while self.accept("["):
            size *= 0 if self.peek() == "]" else self.integer()
            self.expect("]")
            if size > MAX_VARIABLE_BYTES:
                self.fail(f"an array of at most {MAX_VARIABLE_BYTES:,} bytes")
        initial = tuple(self.initializer(0)) if self.accept("=") else ()
        size = size or len(initial) * item_bytes
        if len(initial) * item_bytes > size:
            self.fail("no more initial values than the variable holds")
        return Variable(name, space, kind, size, align or item_bytes * length, initial, count)

    def initializer(self, depth: int) -> list[Name | Immediate]:
        if depth < MAX_NESTING and self.accept("{"):
            return [
                value for part in self.separated(lambda: self.initializer(depth + 1), "}") for value in part
            ]
        if self.accept("generic"):
            self.expect("(")
            name = self.identifier()
            self.expect(")")
            return [Name(name, offset=self.displacement(), generic=True)]
        if _IDENTIFIER.match(self.peek()):
            return [Name(self.take(), offset=self.displacement())]
        return [self.number()]

    def scope(self, depth: int) -> Scope:
        self.expect("{")
        if depth > MAX_NESTING:
            self.fail(f"braces nested at most {MAX_NESTING} deep")
        items: list[Instruction | LabelDeclaration | Variable | Scope] = []
        while not self.accept("}"):
            token = self.peek()
            if token == "{":
                items.append(self.scope(depth + 1))
            elif token[:1] == "." and token[1:] in SPACES:
                items.extend(self.declaration())
            elif token[:1] == ".":
                self.directive()
            elif not self.accept(";"):
                items.append(self.statement())
        return Scope(tuple(items))

    def statement(self) -> Instruction | LabelDeclaration:
        guard = None
        if self.accept("@"):
            negated = self.accept("!")
            guard = Name(self.identifier(), negated)
        word = self.identifier()
        if guard is None and self.accept(":"):
            if self.accept(".branchtargets"):
                return LabelDeclaration(word, self.separated(self.identifier, ";"))
            if self.accept(".callprototype") or self.accept(".calltargets"):
                while self.take() != ";":
                    pass
            return LabelDeclaration(word)
        while self.peek().startswith("."):
            word += self.take()
        return Instruction(word, self.separated(self.operand, ";"), guard, self.frames)

    def operand(self) -> Operand:
        if self.accept("["):
            address = Address(self.scalar(), self.displacement())
            if self.accept(","):  # a texture and its coordinates
                return Vector((address, *self.separated(self.braced, "]")))
            self.expect("]")
            return address
        if self.accept("("):
            return Vector(self.separated(self.scalar, ")"))
        first = self.braced()
        if self.accept("|"):
            return Vector((first, self.scalar()))
        if isinstance(first, Name) and self.peek() == "+":
            return Name(first.text, offset=self.displacement())
        return first

    def braced(self) -> Operand:
        return Vector(self.separated(self.scalar, "}")) if self.accept("{") else self.scalar()

    def scalar(self) -> Operand:
        if self.accept("_"):
            return Sink()
        if self.accept("!"):
            return Name(self.identifier(), negated=True)
        return Name(self.take()) if _IDENTIFIER.match(self.peek()) else self.number()
