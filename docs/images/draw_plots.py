"""Redraw the pictures of the manual by running the code of their pages.

Name some pages, such as gallery.md, to redraw only theirs.
"""

import re
import shutil
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib

HERE = Path(__file__).resolve().parent
PAGES = (
    "bootstrap.md",
    "gallery.md",
    "expression.md",
    "choosing.md",
    "graphs.md",
    "documents.md",
    "images.md",
    "scipy-script.md",
    "segment-example.md",
)


def draw(name: str) -> None:
    page = (HERE.parent / name).read_text(encoding="utf-8")
    code = "\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    matplotlib.use("Agg")
    with TemporaryDirectory() as folder, chdir(folder):
        shutil.copytree(HERE.parent / "data", "docs/data")
        exec(code, {})
        for picture in Path().glob("*.png"):
            if f"(images/{picture})" in page:
                shutil.copy(picture, HERE)


if __name__ == "__main__":
    for name in sys.argv[1:] or PAGES:
        draw(name)
