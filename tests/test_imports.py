"""What imports what: the layers, the declared dependencies and the lazy imports."""

import ast
import re
import subprocess
import sys
import tomllib
from collections import defaultdict
from graphlib import TopologicalSorter
from importlib.metadata import packages_distributions
from importlib.util import resolve_name

import pytest

from support import ROOT

SOURCE = ROOT / "src"
# From the top down. A module may import from its own layer and those below.
LAYERS = [
    "__main__", "cli", "estimators", "segmentation", "hierarchy", "plot", "partition",
    "patching", "builders", "tree", "tables", "_base", "tables.alignment",
    "tables.frames", "_core",
]  # fmt: skip
KERNELS = [
    "table", "tree", "scores", "divisive", "kmeans", "linkage", "structures",
    "distance", "runtime",
]  # fmt: skip
HEAVY = {
    "chardet", "clevercsv", "dask", "jinja2", "matplotlib", "openpyxl", "pandas",
    "pyarrow", "python_calamine", "scipy", "sklearn", "tqdm",
}  # fmt: skip
# An import statement of Cython, whose other syntax `ast` cannot read.
CYTHON_IMPORT = re.compile(
    r"^ *((?:from [\w.]+ )?c?import (?:\([^)]*\)|[\w., *]+))(?: *#.*)?$", re.MULTILINE
)


def parse(path):
    text = path.read_text(encoding="utf-8")
    if path.suffix in (".pyx", ".pxd"):
        text = "\n".join(CYTHON_IMPORT.findall(text)).replace("cimport ", "import ")
    return ast.parse(text)


def imports(path):
    """Yield the full name of all that a file imports, even inside functions."""
    package = ".".join(path.relative_to(SOURCE).parent.parts)
    for node in ast.walk(parse(path)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def links(*suffixes):
    """List (importer, imported), each split at its dots."""
    found = [
        (path.relative_to(SOURCE).with_suffix("").parts, tuple(name.split(".")))
        for suffix in suffixes
        for path in sorted(SOURCE.rglob(f"*{suffix}"))
        for name in imports(path)
    ]
    assert found
    return found


def depth(module):
    """Return a module's place in LAYERS; the package's own namespace is above all."""
    names = [name for name in (".".join(module[1:3]), *module[1:2]) if name in LAYERS]
    return LAYERS.index(names[0]) if names else -1


@pytest.mark.parametrize("suffix", [".py", ".pyi", ".pyx", ".pxd"])
def test_imports_point_down_the_layers(suffix):
    upward = [
        (importer, imported)
        for importer, imported in links(suffix)
        if imported[0] == "agglo" and importer != ("agglo", "__init__")
        if not 0 <= depth(importer) <= depth(imported)
    ]
    assert upward == []


def test_kernels_import_only_from_their_own_package_and_those_below():
    upward = [
        (importer, imported)
        for importer, imported in links(".pyx", ".pxd")
        if imported[:2] == ("agglo", "_core")
        and imported[2] not in KERNELS[KERNELS.index(importer[2]) :]
    ]
    assert upward == []


def test_no_files_import_each_other():
    files = {
        path.relative_to(SOURCE).with_suffix("").parts
        for suffix in (".py", ".pyx", ".pxd")
        for path in SOURCE.rglob(f"*{suffix}")
    }
    graph = defaultdict(set)
    for importer, imported in links(".py", ".pyx", ".pxd"):
        # A name is a module, or is defined by one, or by a package's __init__.
        homes = [
            (*name, *last)
            for name in (imported, imported[:-1])
            for last in ((), ("__init__",))
        ]
        home = next((each for each in homes if each in files), None)
        if home not in (None, importer):
            graph[importer].add(home)
    assert len(graph) > 100
    TopologicalSorter(graph).prepare()  # which raises CycleError, and names the cycle


def test_the_declared_dependencies_are_those_that_the_code_imports():
    def normalised(requirement):
        return re.match(r"[\w-]+", requirement)[0].lower().replace("_", "-")

    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    declared = set(map(normalised, settings["project"]["dependencies"]))
    modules = {imported[0] for _, imported in links(".py", ".pyx", ".pxd")}
    modules -= {"agglo", "dask", "cpython", "cython", "Cython", "libc", "posix"}
    providers = packages_distributions()
    imported = {
        normalised(providers.get(module, [module])[0])
        for module in modules - sys.stdlib_module_names
    }
    assert imported == declared


def loaded_by(statement):
    code = f"{statement}; import sys; print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    return {name.partition(".")[0] for name in output.split()}


@pytest.mark.parametrize("statement", ["import agglo", "import agglo.cli"])
def test_the_package_and_the_command_start_without_even_numpy(statement):
    assert loaded_by(statement) & (HEAVY | {"numpy"}) == set()


@pytest.mark.parametrize(
    "statement",
    ["from agglo import linkage, dendrogram, fcluster", "from agglo import hierarchy"],
)
def test_scipys_names_load_nothing_heavy(statement):
    assert loaded_by(statement) & (HEAVY | {"numpy"}) == {"numpy"}


@pytest.mark.parametrize(
    "command, unused", [("tree", "scipy.linalg"), ("segment", "sklearn")]
)
def test_a_command_leaves_out_slow_imports(command, unused, tmp_path):
    table = tmp_path / "table.csv"
    rows = (f"{i % 7 / 3},{i % 5 / 7 + i % 2 * 9}\n" for i in range(40))
    table.write_text("x,y\n" + "".join(rows), encoding="utf-8")
    words = [sys.executable, "-X", "importtime", "-m", "agglo", command, table.name]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, check=True)
    loaded = re.findall(r"\| +(\S+)", done.stderr.decode())
    assert "pandas" in loaded
    assert [name for name in loaded if name.startswith(unused)] == []
