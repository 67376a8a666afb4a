"""Redraw the pictures of docs/plots.md by running that page's code."""

import re
import shutil
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib

HERE = Path(__file__).resolve().parent


def main() -> None:
    page = (HERE.parent / "plots.md").read_text(encoding="utf-8")
    code = "\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    matplotlib.use("Agg")
    with TemporaryDirectory() as folder, chdir(folder):
        exec(code, {})
        for picture in Path().glob("*.png"):
            shutil.copy(picture, HERE)


if __name__ == "__main__":
    main()
