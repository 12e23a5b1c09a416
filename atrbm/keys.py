"""Seeds derived from names, so that a user's result never depends on who else is in the run."""

import hashlib

import numpy as np


def derive(*parts: object) -> int:
    """A 32-bit seed that depends on every part: `derive(seed, user_id, "ties")`."""
    text = "\0".join(map(str, parts)).encode()
    return int.from_bytes(hashlib.blake2b(text, digest_size=4).digest(), "little")


def lottery(key: int, hashes: np.ndarray) -> np.ndarray:
    """A ticket for each 64-bit hash. Sorting by ticket is a shuffle blind to the input's order."""
    x = hashes + np.uint64(key * 0x9E3779B97F4A7C15 % 2**64)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))
