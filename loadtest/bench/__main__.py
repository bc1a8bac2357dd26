"""Runs the benchmarks that are named, or all but the long ones, and prints their figures."""

import pkgutil
import sys
from importlib import import_module

from loadtest import bench


def main(names: list[str]) -> int:
    modules = [
        import_module(f"{bench.__name__}.{found.name}")
        for found in pkgutil.iter_modules(bench.__path__)
        if found.name != "__main__"
    ]
    known = {module.__name__.rpartition(".")[2]: module for module in modules if hasattr(module, "measure")}
    if unknown := [name for name in names if name not in known]:
        print(f"{unknown[0]} is not a benchmark. Known: {', '.join(known)}", file=sys.stderr)
        return 2
    missed = 0
    for name in names or [name for name, module in known.items() if not getattr(module, "LONG", False)]:
        print(f"{name}: {known[name].__doc__}", flush=True)
        for figure in known[name].measure():
            print(f"  {figure}", flush=True)
            missed += not figure.holds
    return 1 if missed else 0


sys.exit(main(sys.argv[1:]))
