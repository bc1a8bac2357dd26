"""Cron schedules are read in robfig/cron's dialect, which is not croniter's."""

import math
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from apiserver.model.values.cron import parse_cron


def unix(text):
    return datetime.fromisoformat(f"{text}Z").timestamp()


WEDNESDAY = unix("2025-01-01 00:00")


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ("@daily", "2025-01-02 00:00"),
        ("0 9 * * SAT", "2025-01-04 09:00"),
        ("0 0 * * 7", "2025-01-05 00:00"),
        ("5-5 * * * *", "2025-01-01 00:05"),
        ("? 3/6 * * *", "2025-01-01 03:00"),
        ("0 0 20 * mon", "2025-01-06 00:00"),
        ("0 0 20 * ?", "2025-01-20 00:00"),
        ("0 0 20 * 0-6", "2025-01-02 00:00"),
        ("0 0 29 feb *", "2028-02-29 00:00"),
    ],
)
def test_the_next_time_of_a_schedule(schedule, expected):
    assert parse_cron(schedule).next_after(WEDNESDAY) == unix(expected)


def test_a_time_that_is_a_moment_away_is_not_skipped():
    assert parse_cron("@daily").next_after(WEDNESDAY - 3e-7) == WEDNESDAY


def test_a_date_that_does_not_exist_never_comes():
    assert parse_cron("0 0 31 2 *").next_after(WEDNESDAY) == math.inf


def test_a_schedule_follows_its_zone_into_summer_time():
    schedule = parse_cron("0 9 * * *")._replace(zone=ZoneInfo("America/New_York"))
    assert schedule.next_after(unix("2025-03-08 14:00")) == unix("2025-03-09 13:00")


@pytest.mark.parametrize(
    "schedule", ["* * * *", "* * * * * *", "60 * * * *", "0 22-2 * * *", "0 0 L * *", "0 0 * * 1#2"]
)
def test_a_schedule_that_upstream_refuses_is_refused(schedule):
    with pytest.raises(ValueError, match="is not a cron schedule, such as"):
        parse_cron(schedule)
