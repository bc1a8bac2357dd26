"""The meters that every run has."""

from emulator.measure.checks.claimed_devices import ClaimedDeviceChecker
from emulator.measure.checks.deadlocks import DeadlockMeter
from emulator.measure.checks.expiries import ExpiryMeter
from emulator.measure.checks.invariants import InvariantChecker
from emulator.measure.checks.loops import LoopMeter
from emulator.measure.checks.renewals import RenewalMeter
from emulator.measure.checks.replays import ReplayMeter
from emulator.measure.checks.restarts import RestartMeter
from emulator.measure.meter import Meter
from emulator.measure.meters.availability.meter import AvailabilityMeter
from emulator.measure.meters.conflicts import ConflictMeter
from emulator.measure.meters.digest import DigestMeter
from emulator.measure.meters.faults import FaultMeter
from emulator.measure.meters.gangs import GangMeter
from emulator.measure.meters.gpus.meter import GpuMeter
from emulator.measure.meters.harm import HarmMeter
from emulator.measure.meters.jobs import JobMeter
from emulator.measure.meters.lag import LagMeter
from emulator.measure.meters.lost_work import LostWorkMeter
from emulator.measure.meters.placement import PlacementMeter
from emulator.measure.meters.pods import PodMeter
from emulator.measure.meters.resources.fairness import FairnessMeter
from emulator.measure.meters.resources.usage import UsageMeter
from emulator.measure.meters.resources.utilization import UtilizationMeter
from emulator.measure.meters.schedulers import SchedulerMeter
from emulator.measure.meters.story.attempts import AttemptLog
from emulator.measure.meters.story.notices import NoticeLog
from emulator.measure.meters.traces import TraceMeter
from emulator.measure.meters.waiting.bottleneck import BottleneckMeter
from emulator.measure.output.clash import ClashMeter
from emulator.measure.output.events import EventLog
from emulator.measure.output.heat import HeatMeter

# Hooks are called, and notes are listed, in this order.
BUILT_IN: tuple[type[Meter], ...] = (
    BottleneckMeter,  # settles a pod's waits before PodMeter writes the pod's row
    PodMeter,  # asks JobMeter about a pod that has ended, so it must hear of the end first
    JobMeter,
    ClaimedDeviceChecker,  # asks ConflictMeter about a pod that starts, so it must hear of the start first
    ConflictMeter,
    UtilizationMeter,
    InvariantChecker,
    LoopMeter,
    RestartMeter,
    ExpiryMeter,
    RenewalMeter,
    ReplayMeter,
    SchedulerMeter,
    LostWorkMeter,
    PlacementMeter,
    FairnessMeter,
    DeadlockMeter,
    GangMeter,
    GpuMeter,
    UsageMeter,
    DigestMeter,
    LagMeter,
    EventLog,
    AttemptLog,
    NoticeLog,
    ClashMeter,
    HeatMeter,
    FaultMeter,
    HarmMeter,
    AvailabilityMeter,
    TraceMeter,
)
