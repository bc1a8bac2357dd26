"""The command `schedlab examples`."""

import json
from typing import Annotated

from typer import Argument

from emulator.cli import options as opt


def examples(
    name: Annotated[str | None, Argument(help="Print this example's scenario, to copy and change.")] = None,
    output: opt.Output = opt.Format.TABLE,
) -> None:
    """List the built-in scenarios, which can be run by name."""
    from apiserver.model.input.fields import Field
    from emulator.scenario.examples import built_in, summary_of

    paths = built_in()
    if name is not None:
        print(paths[Field(name, "examples").choice(paths)].read_text(encoding="utf-8"), end="")
    elif output == opt.Format.JSON:
        print(json.dumps([{"name": each, "summary": summary_of(path)} for each, path in paths.items()], indent=2))
    else:
        width = max(map(len, paths))
        print("\n".join(f"{each:{width}}  {summary_of(path)}" for each, path in paths.items()))
