"""Rounds figures to the six decimals that a result keeps."""


def rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 6)


def ratio(part: float, whole: float) -> float | None:
    """Return `part / whole`, or None if `whole` is not above 0."""
    return round(part / whole, 6) if whole > 0 else None
