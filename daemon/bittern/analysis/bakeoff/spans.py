"""Stretches of time, in seconds."""

from bisect import bisect_right
from collections.abc import Iterable

Span = tuple[float, float]

TOUCHING = 1e-6  # spans that share less than this only meet


def merged(spans: Iterable[Span]) -> list[Span]:
    """In order, with those that overlap joined."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined


def overlaps(spans: list[Span], start: float, end: float) -> bool:
    """Whether any of these merged spans reaches into the stretch."""
    following = bisect_right(spans, start + TOUCHING, key=lambda span: span[1])
    return following < len(spans) and spans[following][0] < end - TOUCHING
