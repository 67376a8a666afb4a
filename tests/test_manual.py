"""The code in the README and the manual runs as written."""

import pkgutil
import re
import runpy
import shutil
from textwrap import dedent

import matplotlib.pyplot as plt
import pytest

import agglo
from support import ROOT
from support.platforms import IS_X86

DOCS = ROOT / "docs"
BLOCK = re.compile(r"^ *```python\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
    if BLOCK.search(page.read_text(encoding="utf-8"))
]

pytestmark = pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")


def name_of(path):
    return path.relative_to(ROOT).as_posix()


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """Work in an empty folder, with the example data where a checkout has it."""
    shutil.copytree(DOCS / "data", tmp_path / "docs" / "data")
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_blocks_of_a_page_run_in_order(page, scratch):
    if page.name == "scipy-script.md" and not IS_X86:
        pytest.skip("needs x86-64 SciPy's rounding")
    text = page.read_text(encoding="utf-8")
    names = {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        # With blank lines in front, a traceback shows the page's own line.
        padding = "\n" * text.count("\n", 0, block.start(1))
        exec(compile(padding + dedent(block[1]), page, "exec"), names)


@pytest.mark.parametrize("script", sorted(DOCS.glob("examples/*.py")), ids=name_of)
def test_an_example_runs(script, scratch, monkeypatch):
    monkeypatch.setattr("sys.argv", [str(script)])
    runpy.run_path(str(script), run_name="__main__")


def test_the_reference_has_every_public_name():
    text = (DOCS / "api.md").read_text(encoding="utf-8")
    documented = set(re.findall(r"^::: (\S+)", text, re.MULTILINE))
    for module in (agglo, agglo.plot):
        for name in dir(module):
            if callable(value := getattr(module, name)):
                assert value in map(pkgutil.resolve_name, documented), name
