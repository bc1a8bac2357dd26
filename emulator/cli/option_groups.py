"""Adds a group of options to several commands, so that no command has to declare them."""

from collections.abc import Callable, Mapping
from functools import wraps
from inspect import Parameter, signature
from typing import Annotated, Any

from typer import Option

Command = Callable[..., None]


def option(type_: Any, default: object, flag: str, help: str, metavar: str | None = None) -> Parameter:
    """Return the keyword parameter from which typer makes this option."""
    annotation = Annotated[type_, Option(flag, metavar=metavar, help=help)]
    return Parameter(flag[2:].replace("-", "_"), Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def with_options(
    read: Callable[..., Mapping[str, object]], *options: Parameter, hidden: str | None = None
) -> Callable[[Command], Command]:
    """Return a decorator that adds `options` to a command.

    `read` gets the options' values before the command runs, and returns further arguments for the command.
    `hidden` names the command's parameter that `read` fills, which typer must not make into an option.
    """

    def decorate(command: Command) -> Command:
        @wraps(command)
        def extended(**arguments: Any) -> None:
            further = read(**{each.name: arguments.pop(each.name) for each in options})
            command(**arguments, **further)

        own = [parameter for parameter in signature(command).parameters.values() if parameter.name != hidden]
        vars(extended)["__signature__"] = signature(command).replace(parameters=[*own, *options])
        extended.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *options)}
        return extended

    return decorate
