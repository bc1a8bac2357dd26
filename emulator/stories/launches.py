"""Says for which pods an autoscaler has launched a node."""

from emulator.measure.meters.story.notices import LAUNCHED
from emulator.stories.rows import NoticeRow, PodRow


def launch_before(added: float, of_node: list[NoticeRow]) -> NoticeRow | None:
    """Return the launch of the node that joined at `added`, if it had one. An earlier node may have had its name."""
    earlier = max((each.time for each in of_node if each.reason == "Added" and each.time < added), default=0.0)
    return next((each for each in of_node if each.reason == LAUNCHED and earlier <= each.time <= added), None)


def led_to(launch: NoticeRow, notice: NoticeRow, pod: PodRow) -> bool:
    """Return whether an autoscaler's notice about a pod says that the launch was for that pod."""
    if not pod.created <= launch.time <= notice.time:
        return False
    if notice.reason == "Nominated":  # Karpenter also nominates a later pod for a machine that is on its way
        return notice.message.endswith(f" nodeclaim/{launch.name}")
    return notice.reason == "TriggeredScaleUp" and bool(launch.message) and notice.message.endswith(launch.message)
