"""Run the chosen suites and print a Markdown table for each."""

import argparse
import os
import pkgutil
import platform
from importlib import import_module

from benchmarks import suites
from benchmarks.harness import Bench


def main() -> None:
    names = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("suites", nargs="*", help=f"any of: {', '.join(names)}")
    parser.add_argument("--quick", action="store_true", help="use small inputs")
    parser.add_argument("--only", default="", help="run rows that match this regex")
    parser.add_argument("--alone", action="store_true", help="leave out the peers")
    args = parser.parse_args()
    if unknown := set(args.suites) - set(names):
        parser.error(f"no suite named {', '.join(unknown)}")

    print(f"{platform.platform()}, {os.cpu_count()} cores")
    for name in args.suites or names:
        bench = Bench(name, args.quick, args.only, args.alone)
        import_module(f"{suites.__name__}.{name}").run(bench)


main()
