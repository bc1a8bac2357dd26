"""Formats durations and quantities as upstream's messages do."""

from apiserver.model.values.quantity import format_amount


def go_duration(seconds: float) -> str:
    """Format a duration as Go does, for example 500ms, 40s or 1m20s."""
    seconds = round(seconds, 3)
    if 0 < seconds < 1:
        return f"{seconds * 1000:g}ms"
    hours, minutes = divmod(int(seconds // 60), 60)
    return f"{f'{hours}h' if hours else ''}{f'{minutes}m' if hours or minutes else ''}{seconds % 60:g}s"


def quantity(resource: str, amount: float) -> str:
    """Format a measured amount. The kernel counts bytes by the page, so bytes are rounded down to whole Ki."""
    whole = max(0, round(amount))
    return format_amount(resource, whole if resource == "inodes" else whole // 1024 * 1024)
