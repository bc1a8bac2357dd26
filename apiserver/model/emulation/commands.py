"""Reads from a container's command how long it runs, where the command says so."""

import re
import shlex
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from apiserver.model.values.duration import parse_duration

WITHHELD = "withheld"  # stands for a command's words in a saved object

_SHELLS = ("sh", "ash", "bash", "dash", "ksh", "zsh")
_SHELL_FLAG = re.compile(r"-[a-z]*|--|pipefail|errexit")
_OPERATORS = ";&|()<>\n"
_SEQUENCE = re.compile(r"(?:;|&&|\n)+")
_REDIRECTIONS = (">", ">>", ">&", "&>")
_COMMENT = re.compile(r"""('[^']*'|"(?:\\.|[^"\\])*")|(?<!\S)#.*""")
_SECONDS = r"[0-9]{1,9}(?:\.[0-9]+)?[smhd]?"
_SLEEP = re.compile(rf"(?:^|[\s;&/])sleep\s+({_SECONDS})(?=$|[\s;&])")
_LOOP = re.compile(r"\b(?:while|until)\b|\bsleep\s+inf")
_WITHHELD_WORDS = re.compile(rf"(?:{WITHHELD}(?:-[0-9]+)? )+;")


class Ending(NamedTuple):
    """When and how a command ends."""

    seconds: float
    exit_code: int


def ending_of(words: Sequence[object]) -> Ending | None:
    """Return how the command ends if all that it does is sleep, echo or exit. Any other command has no known end."""
    return _ending_of(tuple(map(str, words))) if words else None


def seconds_slept(words: Sequence[object]) -> float | None:
    """Return the sum of a hook's `sleep N`s, or None if it has no sleep or has a loop. Its other work takes no time."""
    command = " ".join(map(str, words))
    sleeps = _SLEEP.findall(command)
    return sum(map(parse_duration, sleeps)) if sleeps and not _LOOP.search(command) else None


@lru_cache(maxsize=4096)
def _ending_of(words: tuple[str, ...]) -> Ending | None:
    seconds, ending = 0.0, None
    try:
        statements = list(_statements(words))
        for program, *arguments in statements:
            match program.rpartition("/")[2], arguments:
                case "sleep", [_, *_] if all(re.fullmatch(_SECONDS, each) for each in arguments):
                    seconds += sum(map(parse_duration, arguments))
                case "exit", [] | [_]:
                    ending = ending or Ending(seconds, int(arguments[0]) % 256 if arguments else 0)
                case "echo", _:
                    pass
                case _:
                    return None
    except ValueError:
        return None
    return (ending or Ending(seconds, 0)) if statements else None


def _statements(words: Sequence[str]) -> Iterator[Sequence[str]]:
    """Yield the programs that the words run, each with its arguments. Raises ValueError if they cannot be told."""
    program, rest = words[0].rpartition("/")[2], words[1:]
    if program in ("busybox", "exec") and rest:
        yield from _statements(rest)
    elif program in _SHELLS or words[0] == "-c":
        flags = next((index for index, word in enumerate(rest) if not _SHELL_FLAG.fullmatch(word)), len(rest))
        if flags == len(rest) or not any(word[0] == "-" and "c" in word for word in words[: flags + 1]):
            raise ValueError("the shell reads a file or its input")
        yield from _script(rest[flags])
    elif withheld := _WITHHELD_WORDS.match(text := " ".join(words)):
        yield from _script(text[withheld.end() :])
    elif not rest and len(text.split()) > 1:  # the image's entrypoint must be `sh -c`
        yield from _script(text)
    else:
        yield words


def _script(text: str) -> Iterator[Sequence[str]]:
    text = _COMMENT.sub(lambda match: match[1] or "", text).replace("\\\n", "")
    if "$(" in text or "`" in text:
        raise ValueError("the script runs a command for its output")
    tokens = shlex.shlex(f"{text}\n", posix=True, punctuation_chars=_OPERATORS)
    tokens.whitespace, tokens.whitespace_split, tokens.commenters = " \t\r", True, ""
    statement: list[str] = []
    for token in tokens:
        if _SEQUENCE.fullmatch(token):
            yield from [statement[statement[0] == "exec" :]] if statement else ()
            statement = []
        elif token and not token.strip(_OPERATORS) and token not in _REDIRECTIONS:
            raise ValueError("the script has a pipe, a condition or a background job")
        else:
            statement.append(token)
