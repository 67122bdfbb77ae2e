"""Bounds on what a pickle may cost.

By referring to one object twice at each level, a few bytes can stand for more values than any machine could
hash, print or copy.
"""

import pickletools
from collections.abc import Mapping
from typing import IO, Any

MAX_VALUES = 10_000_000
_MAX_NAMES = 10_000
_CHARACTERS_A_VALUE = 16


def check_opcodes(stream: IO[bytes]) -> None:
    """Read to the end of one pickle, following only the sizes of the tuples on its stack.

    The unpickler itself allocates for any length or memo index that it reads, and hashes any tuple.
    """
    stack: list[int] = []
    marks: list[int] = []
    memo: dict[Any, int] = {}
    values = names = 0
    for opcode, argument, _ in pickletools.genops(stream):
        name, size = opcode.name, 1
        if name == "MARK":
            marks.append(len(stack))
        elif name.endswith(("PUT", "MEMOIZE")):
            if isinstance(argument, int) and argument > len(memo) + 1:
                raise ValueError("a reference is out of range")
            memo[len(memo) if argument is None else argument] = stack[-1]
        elif name.endswith(("GET", "DUP")):
            stack.append(stack[-1] if argument is None else memo[argument])
        else:
            start = len(stack) - len(taken := opcode.stack_before)
            if pickletools.markobject in taken:
                start = marks.pop() - taken.index(pickletools.markobject)
            size += sum(stack[start:])
            stack[start:] = [size if "TUPLE" in name else 1] * len(opcode.stack_after)
        _check_count(values := values + size)
        if (names := names + name.endswith(("GLOBAL", "INST"))) > _MAX_NAMES:
            raise ValueError(f"it names more than the limit of {_MAX_NAMES:,} classes")


def check_expansion(content: Any, record: type) -> None:
    """Count a value once for each reference to it. Only instances of `record` may lead back to themselves."""
    sizes: dict[int, int] = {}

    def size_of(value: Any) -> int:
        if isinstance(value, str | bytes):
            return 1 + len(value) // _CHARACTERS_A_VALUE
        if id(value) not in sizes:
            if isinstance(value, Mapping):
                parts = [*value, *value.values()]
            elif isinstance(value, list | tuple | set | frozenset):
                parts = list(value)
            elif isinstance(value, record):
                parts, sizes[id(value)] = [*vars(value).values()], 1
            else:
                return 1
            sizes[id(value)] = 1 + sum(map(size_of, parts))
        return sizes[id(value)]

    _check_count(size_of(content))


def _check_count(values: int) -> None:
    if values > MAX_VALUES:
        raise ValueError(f"it expands to more than the limit of {MAX_VALUES:,} values")
