"""What the add-ons contribute to a run's measurements, to its readouts and to its report."""

from apiserver.model.emulation.named_metrics import METRIC_FEED
from emulator.addons.autoscaling.charts import autoscaling_section
from emulator.addons.autoscaling.meters.feed import MetricFeed, read_feed
from emulator.addons.autoscaling.meters.meter import AutoscalingMeter
from emulator.addons.kueue.meter import QueueMeter
from emulator.measure.meter import Meter
from emulator.readouts.sources import Reader
from emulator.report.run import DrawSection

METERS: list[type[Meter]] = [QueueMeter, AutoscalingMeter, MetricFeed]  # a meter declares its own rows and tables
READERS: list[Reader] = [Reader(METRIC_FEED, "", read_feed)]
SECTIONS: list[DrawSection] = [autoscaling_section]
