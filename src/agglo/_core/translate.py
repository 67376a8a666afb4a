"""Translate the kernels to C. meson runs this script; it is not installed.

meson's own Cython support starts the compiler anew for each instruction set of each
module. Starting takes longer than translating, so here a few processes do them all.

Usage: translate.py DEPFILE BOUNDSCHECK SOURCE... The C files go beside DEPFILE.
"""

import gc
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from Cython.Build.Dependencies import create_dependency_tree
from Cython.Compiler.Main import CompilationOptions, Context, compile_single
from Cython.Compiler.Options import default_options

CORE = Path(__file__).resolve().parent
DIRECTIVES = {
    "auto_pickle": False,
    "binding": False,  # plain built-in functions, which need much less C
    "cdivision": True,
    "initializedcheck": False,
    "wraparound": False,
}
# Each process pays about a second to start.
MOST_PROCESSES = 8


def options_for(target: Path, boundscheck: bool) -> CompilationOptions:
    return CompilationOptions(
        default_options,
        language_level=3,
        include_path=[str(CORE.parents[1])],
        compiler_directives=DIRECTIVES | {"boundscheck": boundscheck},
        shared_utility_qualified_name="agglo._core._cyutility",
        output_file=str(target),
    )


def translate(source: Path, folder: Path, boundscheck: bool) -> int:
    """Write a module's C, unless that is up to date. Return the number of errors."""
    target = folder / f"{source.stem}.c"
    options = options_for(target, boundscheck)
    if target.exists():
        tree = create_dependency_tree(Context.from_options(options), quiet=True)
        inputs = [*tree.all_dependencies(str(source)), __file__]
        if target.stat().st_mtime > max(map(os.path.getmtime, inputs)):
            return 0
    errors = compile_single(str(source), options, None).num_errors
    if errors:
        target.unlink(missing_ok=True)
    return errors


def main(depfile: Path, boundscheck: bool, sources: list[Path]) -> int:
    # This tells ninja to run the script again when a header changes.
    headers = (path.as_posix().replace(" ", r"\ ") for path in CORE.rglob("*.pxd"))
    first = depfile.with_name(f"{sources[0].stem}.c").as_posix()
    depfile.write_text(f"{first}: {' '.join(headers)}\n", encoding="utf-8")

    job = partial(translate, folder=depfile.parent, boundscheck=boundscheck)
    processes = min(os.cpu_count() or 1, MOST_PROCESSES)
    # The compiler makes little garbage, and collecting it takes a fifth of the time.
    with ProcessPoolExecutor(processes, initializer=gc.disable) as pool:
        return sum(pool.map(job, sources))


if __name__ == "__main__":
    depfile, boundscheck, *names = sys.argv[1:]
    paths = [Path(name).resolve() for name in names]
    sys.exit(main(Path(depfile), boundscheck == "true", paths) > 0)
