"""Numbers as upstream's messages spell them."""

from apiserver.model.values.quantity import format_amount


def go_duration(seconds: float) -> str:
    """As in 500ms, 40s and 1m20s."""
    seconds = round(seconds, 3)
    if 0 < seconds < 1:
        return f"{seconds * 1000:g}ms"
    hours, minutes = divmod(int(seconds // 60), 60)
    return f"{f'{hours}h' if hours else ''}{f'{minutes}m' if hours or minutes else ''}{seconds % 60:g}s"


def quantity(resource: str, amount: float) -> str:
    """The kernel counts bytes by the page, so measured amounts come out in Ki."""
    whole = max(0, round(amount))
    return format_amount(resource, whole if resource == "inodes" else whole // 1024 * 1024)
