"""The kernel that checks Avro messages and takes their cells out, by running a program.

`avro_program` compiles one from a schema. The record {amount: [null, double], tags: [string]}
becomes this, if only `amount` is wanted, in slot 0:

    0 UNION 2     3 NULL       6 JUMP 7     9 STRING
    1 JUMP 3      4 JUMP 7     7 ITEMS     10 JUMP 8
    2 JUMP 5      5 DOUBLE 0   8 NEXT 11   11 RETURN
"""

import numpy as np

from stormtree.base.jit import inline, lean_kernel

from .contract import MAX_ITEMS

# An instruction is (operation, argument, slot or -1, the number of unknown fields that it adds).
# These read a value. The argument of the last three is a size, or -1 if the message states it.
LONG, DOUBLE, FLOAT, BOOLEAN, ENUM, STRING, BYTES, DECIMAL = range(8)
# After UNION comes a JUMP for each branch. After KEY comes a row (start, stop, where to jump) for
# each key that is looked for. ITEMS begins a list or a map, and NEXT jumps once it has ended.
UNION, JUMP, NULL, CALL, RETURN, ITEMS, NEXT, KEY, UNUSUAL = range(8, 17)
# What became of a message. An unusual one is sound, but its cells are left to fastavro.
READ, IS_UNUSUAL, TOO_SHORT, TOO_LONG, OUT_OF_RANGE, NOT_TEXT, TOO_DEEP, TOO_MANY = range(8)
MAX_DEPTH = 64
# Empty records take no bytes, so the message's end alone would not end the work.
_STEPS_A_BYTE = 64


@inline
def _at(text: np.ndarray, place: int) -> int:
    return np.int64(text[np.uintp(place)])  # type: ignore[return-value]


@inline
def _long(text: np.ndarray, at: int, stop: int) -> tuple[int, int]:
    """Where a zigzag number ends, and its value. A bad one ends past `stop`."""
    bits = shift = 0
    while at < stop:
        byte, at = _at(text, at), at + 1
        if shift == 63 and byte > 1:
            break
        bits, shift = bits | (byte & 127) << shift, shift + 7
        if byte < 128:
            return at, (bits >> 1 & (2**63 - 1)) ^ -(bits & 1)
    return stop + 1, 0


@inline
def _little_endian(text: np.ndarray, at: int, stop: int, size: int) -> int:
    bits = 0
    if at + size > stop:
        return bits
    for place in range(size):
        bits |= _at(text, at + place) << 8 * place
    return bits


@inline
def _widened(bits: int) -> int:
    """From the bits of a float to those of the same number as a double."""
    return np.float64(np.uint32(bits).view(np.float32)).view(np.int64)  # type: ignore[return-value]


@inline
def _unscaled(text: np.ndarray, at: int, stop: int) -> tuple[int, bool]:
    """A big-endian signed number, and whether a float holds it exactly."""
    whole = -1 if at < stop and _at(text, at) > 127 else 0
    for place in range(at, stop):
        whole = whole << 8 | _at(text, place)
        if abs(whole) > 2**53:
            return 0, False
    return whole, stop - at <= 32


@inline
def _is_utf8(text: np.ndarray, at: int, stop: int) -> bool:
    while at < stop:
        first, at = _at(text, at), at + 1
        if first < 0x80:
            continue
        more = 1 + (first >= 0xE0) + (first >= 0xF0)
        if not 0xC2 <= first <= 0xF4 or at + more > stop:
            return False
        point = first & 0x3F >> more
        for _ in range(more):
            if _at(text, at) >> 6 != 2:
                return False
            point, at = point << 6 | _at(text, at) & 0x3F, at + 1
        # Text has no overlong forms, and no surrogates.
        if (more > 1 and point < 2 << 5 * more) or point >> 11 == 27 or point > 0x10FFFF:
            return False
    return True


@inline
def _after_key(
    text: np.ndarray, start: int, stop: int, program: np.ndarray, step: int, keys: np.ndarray
) -> int:
    """Where the program goes on for this key of a map."""
    end = step + 1 + program[step, 1]
    for row in range(step + 1, end):
        at, first = start, program[row, 0]
        if program[row, 1] - first == stop - start:
            while at < stop and text[at] == keys[first + at - start]:
                at += 1
            if at == stop:
                return program[row, 2]
    return end


@inline
def _run(
    text: np.ndarray,
    at: int,
    stop: int,
    program: np.ndarray,
    keys: np.ndarray,
    stack: np.ndarray,
    words: np.ndarray,
    present: np.ndarray,
    row: int,
) -> tuple[int, int]:
    """What became of one message, and its number of unknown fields."""
    outcome, step, depth, items, unknown = READ, 0, 0, 0, 0
    for _ in range(2 * len(program) + _STEPS_A_BYTE * (stop - at)):
        here, word = np.uintp(step), 0
        operation, argument, slot = program[here, 0], program[here, 1], program[here, 2]
        step, unknown = step + 1, unknown + program[here, 3]
        if operation == JUMP:
            step = argument
        elif operation == DOUBLE:
            word, at = _little_endian(text, at, stop, 8), at + 8
        elif operation == FLOAT:
            word, at = _widened(_little_endian(text, at, stop, 4)), at + 4
        elif operation == LONG:
            at, word = _long(text, at, stop)
        elif operation in (UNION, ENUM):
            at, word = _long(text, at, stop)
            if not 0 <= word < argument:
                return OUT_OF_RANGE, 0
            step += word * (operation == UNION)
        elif operation == BOOLEAN:
            word, at = _little_endian(text, at, stop, 1), at + 1
            if word > 1:
                return OUT_OF_RANGE, 0
        elif operation <= DECIMAL or operation == KEY:
            size = np.int64(argument)
            if size < 0 or operation == KEY:
                at, size = _long(text, at, stop)  # type: ignore[assignment]
            if not 0 <= size <= stop - at:
                return TOO_SHORT, 0
            start, at = at, at + size  # type: ignore[assignment]
            word = at << 32 | start
            if operation == DECIMAL:
                word, is_exact = _unscaled(text, start, at)
                outcome = outcome if is_exact else IS_UNUSUAL
            elif operation != BYTES and not _is_utf8(text, start, at):
                return NOT_TEXT, 0
            if operation == KEY:
                step = _after_key(text, start, at, program, step - 1, keys)
        elif operation == RETURN:
            if not depth:
                return outcome if at == stop else TOO_LONG, unknown
            step, depth = stack[depth - 1], depth - 1
        elif operation in (CALL, ITEMS):
            if depth == MAX_DEPTH:
                return TOO_DEEP, 0
            stack[depth], depth = step * (operation == CALL), depth + 1
            step = argument if operation == CALL else step
        elif operation == NEXT:
            left = stack[depth - 1]
            if not left:
                at, left = _long(text, at, stop)
                items += abs(left)
                if items < 0 or items > MAX_ITEMS:
                    return TOO_MANY, 0
                if left < 0:  # The block's size in bytes follows.
                    at, left = _long(text, at, stop)[0], -left
            stack[depth - 1] = left - 1
            if not left:
                step, depth = argument, depth - 1
        elif operation == UNUSUAL:
            outcome = IS_UNUSUAL
        if at > stop:
            return TOO_SHORT, 0
        if slot >= 0:
            words[np.uintp(slot), np.uintp(row)], present[np.uintp(slot), np.uintp(row)] = (
                word,
                True,
            )
    return TOO_MANY, 0


@lean_kernel
def scan(
    text: np.ndarray,
    spans: np.ndarray,
    program: np.ndarray,
    keys: np.ndarray,
    stack: np.ndarray,
    words: np.ndarray,
    present: np.ndarray,
    outcomes: np.ndarray,
) -> None:
    """For each span, fill in its outcome and number of unknown fields, and each slot's word.

    A word is an integer, the bits of a float, or a span of the text as two int32.
    """
    for row in range(len(spans)):
        start, stop = np.int64(spans[row, 0]), np.int64(spans[row, 1])
        found = _run(text, start, stop, program, keys, stack, words, present, row)  # type: ignore[arg-type]
        outcomes[row, 0], outcomes[row, 1] = found
