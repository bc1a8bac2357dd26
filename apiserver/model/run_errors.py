"""RunError, for a run that cannot start or go on, and the tracing of failures to users' classes."""

import sys
import traceback
from pathlib import Path
from types import FunctionType, TracebackType

from apiserver.model.input.fields import InputError

_OWN_PACKAGES = ("apiserver", "emulator", "kubelet", "schedulers")
_ROLES = {"Engine": "engine", "ConcurrencyModel": "model"}  # by the name of the base class

_users_classes: dict[type, None] = {}  # the plugins, engines and models that this process has loaded
_users_add_ons: dict[str, str] = {}  # the name of each add-on that this process has loaded, by its file


class RunError(Exception):
    """A run has failed.

    The message's first line is complete, and a traceback follows only if a user's code has raised.
    """


def is_users_class(class_: type) -> bool:
    return class_.__module__.partition(".")[0] not in _OWN_PACKAGES


def remember_class(class_: type) -> None:
    """Register a user's class, so that `attributed` recognises errors that pass through its code."""
    if is_users_class(class_):
        _users_classes[class_] = None


def remember_add_on(name: str, file: str) -> None:
    """Register a user's add-on, so that `attributed` recognises errors that pass through its file."""
    _users_add_ons[file] = name


def users_error(what: str, error: BaseException) -> RunError:
    """Return a RunError whose traceback starts in the user's code. `what` names the code that failed."""
    summary = ": ".join([f"{what}: {type(error).__name__}", *str(error).splitlines()[:1]])
    if (start := _first_users_frame(error)) is None:  # the code has returned something unusable
        return RunError(summary)
    frames = traceback.extract_tb(start[0])
    last = [frame for frame in frames if frame.filename == frames[0].filename][-1]
    lines = "".join(traceback.format_exception(type(error), error, start[0])).rstrip()
    return RunError(f"{summary} ({Path(last.filename).name}:{last.lineno})\n{lines}")


def attributed(error: BaseException) -> BaseException:
    """Return a RunError that names the user's code that the error passed through, or else the error itself."""
    if isinstance(error, InputError | RunError) or not isinstance(error, Exception | SystemExit):
        return error
    if (start := _first_users_frame(error)) is None:
        return error
    entry, culprit = start
    return users_error(f"{culprit} failed in {entry.tb_frame.f_code.co_name}", error)


def _first_users_frame(error: BaseException) -> tuple[TracebackType, str] | None:
    """Return the outermost frame that is in the file of a user's class or add-on, with the words for that code."""
    entry = error.__traceback__
    while entry:
        frame = entry.tb_frame
        if classes := [each for each in _users_classes if frame.f_code.co_filename in code_files_of(each)]:
            owner, outer_name = type(frame.f_locals.get("self")), frame.f_code.co_qualname.partition(".")[0]
            named = next((each for each in classes if each.__name__ == outer_name), classes[-1])
            class_ = owner if owner in classes else named
            role = next((_ROLES[base.__name__] for base in class_.__mro__ if base.__name__ in _ROLES), "plugin")
            return entry, f"the {role} {class_.__name__}"
        if add_on := _users_add_ons.get(frame.f_code.co_filename):
            return entry, f"the add-on {add_on}"
        entry = entry.tb_next
    return None


def code_files_of(code: object) -> set[str]:
    """Return the files of a user's function, or of a user's class and its bases. A notebook's cell counts as a file."""
    if isinstance(code, FunctionType):
        return {code.__code__.co_filename} if code.__module__.partition(".")[0] not in _OWN_PACKAGES else set()
    files = set()
    for base in code.__mro__ if isinstance(code, type) else ():
        if is_users_class(base) and base.__module__ not in sys.stdlib_module_names:
            methods = (getattr(each, "__func__", each) for each in vars(base).values())
            files |= {each.__code__.co_filename for each in methods if _is_defined_in(each, base)}
            files.add(getattr(sys.modules.get(base.__module__), "__file__", None) or "")
    return files - {"", "<string>"}


def _is_defined_in(method: object, class_: type) -> bool:
    return isinstance(method, FunctionType) and method.__globals__.get("__name__") == class_.__module__
