"""The built-in scenarios. Each file's first comment line says what it shows."""

from pathlib import Path

from apiserver.model.input.fields import InputError, suggestion

FOLDER = Path(__file__).parent


def built_in() -> dict[str, Path]:
    return {path.stem: path for path in sorted(FOLDER.glob("*.yaml"))}


def summary_of(path: Path) -> str:
    return path.read_text(encoding="utf-8").partition("\n")[0].removeprefix("# ")


def find_scenario(name: str) -> Path:
    """Return the path of a scenario file, or of the built-in scenario with this name. A file wins."""
    path, examples = Path(name), built_in()
    if not path.is_file() and name in examples:
        return examples[name]
    if not path.exists() and not path.suffix:
        raise InputError(f"{name}: no such file or built-in scenario. {suggestion(name, examples)}")
    return path
