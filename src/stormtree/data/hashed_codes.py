"""The codes of a column with too many categories to keep their texts, found by a hash of each."""

from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh32_intdigest

from .cells import SYNONYMS

WAYS = 8
_CANONICAL = {text: min(text, synonym) for text, synonym in SYNONYMS.items()}


def canonical(text: str) -> str:
    return _CANONICAL.get(text, text)


def key_of(text: str) -> int:
    """No key is 0, which marks a missing value or a free place."""
    return xxh32_intdigest(_CANONICAL.get(text, text).encode(errors="surrogatepass")) or 1


def keys_of(texts: Sequence[str]) -> np.ndarray:
    return np.fromiter(map(key_of, texts), np.uint32, len(texts))


class HashedCodes(NamedTuple):
    keys: np.ndarray  # (buckets, WAYS). A key's lowest bits name its bucket.
    codes: np.ndarray
    unknown: int  # the code of a category that is not there

    def places(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each key's bucket, and its place in that bucket or -1."""
        buckets = keys % len(self.keys)
        matches = self.keys[buckets] == keys[:, None]
        return buckets, np.where(matches.any(axis=1), matches.argmax(axis=1), -1)

    def find(self, keys: np.ndarray) -> np.ndarray:
        buckets, ways = self.places(keys)
        return np.where(ways >= 0, self.codes[buckets, ways], self.unknown)

    def find_one(self, key: int) -> int:
        keys = self.keys[bucket := key % len(self.keys)].tolist()
        return self.codes.item(bucket, keys.index(key)) if key in keys else self.unknown

    def to_json(self) -> dict[str, Any]:
        keys, codes = (b64encode(array.data).decode() for array in (self.keys, self.codes))
        return {"keys": keys, "codes": codes, "unknown": self.unknown}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any], highest: int) -> HashedCodes:
        keys, codes = (
            np.frombuffer(bytearray(b64decode(stored[name])), dtype).reshape(-1, WAYS)
            for name, dtype in (("keys", np.uint32), ("codes", np.uint16))
        )
        unknown = int(stored["unknown"])
        if keys.shape != codes.shape or len(keys).bit_count() != 1:
            raise ValueError("its table of categories is malformed")
        if int(codes.max()) > highest or not 0 <= unknown <= highest:
            raise ValueError("its table of categories has a code out of range")
        return cls(keys, codes, unknown)
