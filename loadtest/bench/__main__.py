"""Runs the benchmarks that are named, or all but the long ones, and prints their figures."""

import pkgutil
import subprocess
import sys
from importlib import import_module
from types import ModuleType

from loadtest import bench


def main(names: list[str]) -> int:
    paths = (each.name for each in pkgutil.walk_packages(bench.__path__, f"{bench.__name__}."))
    found = {path.rpartition(".")[2]: path for path in paths}
    modules = {name: import_module(found[name]) for name in sorted(found) if name != "__main__"}
    known = {name: module for name, module in modules.items() if hasattr(module, "measure")}
    if unknown := [name for name in names if name not in known]:
        print(f"{unknown[0]} is not a benchmark. Known: {', '.join(known)}", file=sys.stderr)
        return 2
    if len(names) == 1:
        return _print_figures(names[0], known[names[0]])
    # Each gets a process, as a child's peak memory starts from its parent's, which an earlier benchmark raises.
    chosen = names or [name for name, module in known.items() if not getattr(module, "LONG", False)]
    return max(abs(subprocess.call([sys.executable, "-m", bench.__name__, name])) for name in chosen)


def _print_figures(name: str, module: ModuleType) -> int:
    print(f"{name}: {str(module.__doc__).splitlines()[0]}", flush=True)
    missed = False
    for figure in module.measure():
        print(f"  {figure}", flush=True)
        missed |= not figure.holds
    return int(missed)


sys.exit(main(sys.argv[1:]))
