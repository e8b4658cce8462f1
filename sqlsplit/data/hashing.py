"""Seeded random numbers as SQL that gives the same draws on every engine.

Each engine's own hash is different, and md5 is slow. So these use only arithmetic that all round alike.
"""

import random
from collections.abc import Sequence

from sqlsplit.sql import double

RESOLUTION = 2**30
"""Draws for pairs are below this."""

_LOW_BITS = 2**31 - 1


def by_contents(numbers: Sequence[str], seed: int) -> str:
    """A whole number that looks random, and depends only on a row's numbers. It takes NULL and infinity.

    Its source is the last digits of each number's fourth root.
    """
    scales = random.Random(seed)
    terms = []
    for number in numbers:
        bounded = f"least(greatest(coalesce(CAST({number} AS DOUBLE), -1e18), -1e18), 1e18)"
        # Each column has its own two scales, one for each sign.
        size = f"abs({bounded}) * {double(2 + scales.random())} + {bounded} * {double(1 + scales.random())}"
        terms.append(f"CAST(floor(sqrt(sqrt({size})) * {2**46}) AS BIGINT)")
    return _mixed(terms)


def shuffled(row_hash: str) -> str:
    """An order for the hashes of `by_contents`, which still rise in even steps where a column does."""
    return f"{by_pair(row_hash, f'({row_hash} >> 31)', 0)} * {2**32} + {row_hash} % {2**32 - 5}"


def by_pair(first: str, second: str, seed: int) -> str:
    """A draw for two counters: the middle bits of the product of two sequences that wrap around."""
    factors = random.Random(seed)

    def sequence() -> str:
        a, b, c = (factors.getrandbits(31) | 1 for _ in range(3))
        return f"((({first} & {_LOW_BITS}) * {a} + CAST({second} AS BIGINT) * {b} + {c}) & {_LOW_BITS})"

    return f"((({sequence()} * {sequence()}) >> 20) & {RESOLUTION - 1})"


def _mixed(terms: Sequence[str]) -> str:
    half = len(terms) // 2
    return f"(xor({_mixed(terms[:half])}, {_mixed(terms[half:])}))" if half else terms[0]
