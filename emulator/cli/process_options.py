"""`--allow-host` and `--verbose`, which configure the whole process before a command's own code runs."""

import os

from emulator.cli.option_groups import option, with_options

_HOSTS_HELP = (
    "A host on which webhooks and extenders may be called. Repeat it for more hosts. "
    "Default: loopback only. If you name hosts, add `loopback` to keep it."
)
_VERBOSE_HELP = "Log what each component does, with the emulated time, to standard error. No progress bar is drawn."


def _allow_hosts(allow_host: list[str] | None) -> dict[str, object]:
    if allow_host:  # every child process and actor inherits the environment
        from apiserver.client.outbound import ALLOWED_HOSTS_VARIABLE

        os.environ[ALLOWED_HOSTS_VARIABLE] = ",".join(allow_host)
    return {}


def _show_log(verbose: bool) -> dict[str, object]:
    if verbose:
        from emulator.runtime.log import log_to_stderr

        log_to_stderr()
    return {}


with_allowed_hosts = with_options(
    _allow_hosts, option(list[str] | None, None, "--allow-host", _HOSTS_HELP, "HOST[:PORT]")
)
with_verbose = with_options(_show_log, option(bool, False, "--verbose", _VERBOSE_HELP))
