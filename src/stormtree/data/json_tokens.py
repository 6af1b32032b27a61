"""Kernels that find the values in JSON lines which all have the same text around them."""

import numpy as np

from stormtree.base.jit import inline, kernel, lean_kernel

# A token's value is LONG for a number too long to parse here, OTHER if it is no number or null.
LONG, OTHER = np.inf, -np.inf
NEWLINE, _QUOTE, _BACKSLASH, _MINUS, _PLUS, _POINT, _ZERO, _E = b'\n"\\-+.0e'
_NULL = np.frombuffer(b"null", np.uint8)
# Up to this many digits, one division by a power of ten is rounded correctly.
_EXACT_DIGITS = 15
# Up to this many, they fit an integer. A float that is printed in full has 17, after any "0.".
_MAX_DIGITS = 18
_POWERS = np.array([10**power for power in range(_MAX_DIGITS + 1)])
_MANTISSA_BITS, _BIAS = 52, 1023


@inline
def _at(text: np.ndarray, place: int) -> int:
    return text[np.uintp(place)]


@inline
def _digits(text: np.ndarray, at: int, number: int) -> tuple[int, int]:
    """Where a run of digits ends, and a number with those digits appended."""
    while _at(text, at) >= _ZERO and _at(text, at) <= _ZERO + 9:
        at, number = at + 1, number * 10 + _at(text, at) - _ZERO
    return at, number


@inline
def _rounded_quotient(whole: int, power: int) -> float:
    """The float nearest to `whole / power`, or LONG in a doubtful case.

    Dividing floats misses it by at most two steps. The remainder says how many, and is small
    enough to be exact even though the products overflow.
    """
    bits = np.float64(whole / power).view(np.int64)
    shift = _BIAS + _MANTISSA_BITS - (bits >> _MANTISSA_BITS)
    fraction = bits & ((1 << _MANTISSA_BITS) - 1)
    if not (0 < shift < 64 and 2 < fraction < (1 << _MANTISSA_BITS) - 2):
        return LONG
    product = np.uint64(fraction + (1 << _MANTISSA_BITS)) * np.uint64(power)
    twice = 2 * np.int64((np.uint64(whole) << np.uint64(shift)) - product)
    size = abs(twice)
    if size == power or size >= 3 * power:
        return LONG
    return np.int64(bits + (size > power) * np.sign(twice)).view(np.float64)


@inline
def _number(text: np.ndarray, start: int) -> tuple[int, float]:
    """Where a number ends, and its value. It ends at its start if JSON would not take it."""
    first = start + (_at(text, start) == _MINUS)
    end, whole = _digits(text, first, 0)
    digits, decimals = end - first, 0
    valid = digits == 1 or (digits > 1 and _at(text, first) != _ZERO)
    if _at(text, end) == _POINT:
        end, whole = _digits(text, end + 1, whole)
        decimals = end - first - digits - 1
        valid &= decimals > 0
    value = LONG
    if _at(text, end) | 32 == _E:
        exponent = end + 1 + (_at(text, end + 1) == _MINUS or _at(text, end + 1) == _PLUS)
        end, _ = _digits(text, exponent, 0)
        valid &= end > exponent
    elif digits + decimals <= _EXACT_DIGITS:
        value = (whole if first == start else -whole) / _POWERS[np.uintp(decimals)]
    elif digits + decimals <= _MAX_DIGITS:
        value = _rounded_quotient(whole, _POWERS[np.uintp(decimals)])
        value = value if first == start or value == LONG else -value
    return end if valid else start, value


@inline
def _token(text: np.ndarray, start: int) -> tuple[int, float]:
    """Where a single value ends, and its value if it is a number or null. Words are not checked."""
    end = start + 1
    if _at(text, start) == _QUOTE:
        while _at(text, end) != _QUOTE:
            end += _at(text, end) == _BACKSLASH
            if _at(text, end) == NEWLINE:
                return start, OTHER
            end += 1
        return end + 1, OTHER
    if _at(text, start) < ord("a"):
        return _number(text, start)
    while ord("a") <= _at(text, end) <= ord("z"):
        end += 1
    return end, np.nan if end - start == len(_NULL) and _occurs(text, start, _NULL) else OTHER


@inline
def _occurs(text: np.ndarray, at: int, piece: np.ndarray) -> bool:
    differences = 0
    for place in range(len(piece)):
        differences |= _at(text, at + place) ^ _at(piece, place)
    return differences == 0


@kernel
def find_lines(
    text: np.ndarray, breaks: np.ndarray, ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each line that is not blank: its span, and its message and line number (from 1)."""
    spans, places = np.empty((len(breaks), 2), np.int32), np.empty((len(breaks), 2), np.int32)
    found = start = message = number = 0
    for stop in breaks:
        if start == ends[message]:
            message, number = message + 1, 0
        number, at = number + 1, start
        while at < stop and (text[at] == ord(" ") or ord("\t") <= text[at] <= ord("\r")):
            at += 1
        spans[found, 0], spans[found, 1] = start, stop
        places[found, 0], places[found, 1] = message, number
        found, start = found + (at < stop), stop + 1
    return spans[:found], places[:found]


@lean_kernel
def match(
    text: np.ndarray,
    lines: np.ndarray,
    template: np.ndarray,
    cuts: np.ndarray,
    matched: np.ndarray,
    spans: np.ndarray,
    values: np.ndarray,
) -> None:
    """Mark the lines that are the `template` with one token at each of its inner `cuts`.

    `lines` holds spans of `text`. For each token and line, this fills in `spans` and `values`.
    """
    for line in range(len(lines)):
        at, stop, fits = lines[line, 0], lines[line, 1], True
        for piece in range(len(cuts) - 1):
            around = template[cuts[piece] : cuts[piece + 1]]
            fits = at + len(around) <= stop and _occurs(text, at, around)
            at += len(around)
            if not fits or piece == len(values):
                break
            end, values[piece, line] = _token(text, at)
            spans[piece, line, 0], spans[piece, line, 1] = at, end
            fits, at = end > at, end
            if not fits:
                break
        matched[line] = fits and at == stop


@kernel
def gather(text: np.ndarray, spans: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Some tokens as the offsets and bytes of an Arrow array."""
    offsets = np.zeros(len(spans) + 1, np.int32)
    for token in range(len(spans)):
        offsets[token + 1] = offsets[token] + spans[token, 1] - spans[token, 0]
    letters = np.empty(offsets[-1], np.uint8)
    for token in range(len(spans)):
        for place in range(spans[token, 1] - spans[token, 0]):
            letters[np.uintp(offsets[token] + place)] = _at(text, spans[token, 0] + place)
    return offsets, letters
