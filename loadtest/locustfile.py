"""Load for the schedlab cluster that KUBECONFIG names. docs/guides/load.md describes the users, shapes and reports."""

import sys
from pathlib import Path

sys.path.insert(1, str(Path(__file__).resolve().parents[1]))  # Locust can then be started in any folder

from locust import events

from loadtest.load.options import add_options
from loadtest.load.run import prepare
from loadtest.load.shapes import ChosenShape
from loadtest.load.users import BatchUser, GangUser, ListUser, ServiceUser, WatchUser

__all__ = ["BatchUser", "ChosenShape", "GangUser", "ListUser", "ServiceUser", "WatchUser"]

events.init_command_line_parser.add_listener(add_options)  # type: ignore[no-untyped-call]
events.init.add_listener(prepare)  # type: ignore[no-untyped-call]
