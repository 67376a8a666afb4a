"""Redraw the pictures of the manual by running the code of their pages."""

import re
import shutil
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib

HERE = Path(__file__).resolve().parent


def draw(name: str) -> None:
    page = (HERE.parent / name).read_text(encoding="utf-8")
    code = "\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    matplotlib.use("Agg")
    with TemporaryDirectory() as folder, chdir(folder):
        exec(code, {})
        for picture in Path().glob("*.png"):
            shutil.copy(picture, HERE)


if __name__ == "__main__":
    draw("plots.md")
    draw("graphs.md")
    draw("embeddings.md")
