"""The report holds what it promises, keeps text as text, and loads nothing."""

import json
import os
import re
import shutil
import subprocess
import sys
from html import unescape
from html.parser import HTMLParser

import pandas as pd
import pytest

import agglo
from agglo.cli import main
from support.spreadsheets import HEADER, PENGUINS, as_csv, customers, respelt

CITIES = {
    "Zürich": "Crème <script>alert(1)</script>",
    "Genève": "Москва",
    "São Paulo": "東京",
}
IMAGE = "<img src=beacon.png>"
HEADINGS = {"spend": IMAGE, "balance": "{{ 7 * 7 }} $x^2$", "visits": "visits_" * 12}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    header = [HEADINGS.get(name, name) for name in HEADER]
    content = as_csv([["<b>Title"], header, *respelt(customers(90), city=CITIES.get)])
    (table := folder / "table.csv").write_text(content, "utf-8")
    assert main(["segment", str(table), "-k", "7", "--out", str(folder)]) == 0
    return folder / "report.html"


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.addresses += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_markup_in_a_table_stays_text(report):
    page = Page(report.read_text("utf-8"))

    assert "script" not in page.tags
    assert all(address.startswith(("data:", "#")) for address in page.addresses)
    for words in [*CITIES.values(), *HEADINGS.values(), "<b>Title"]:
        assert words in page.text


def test_the_library_offers_the_page_with_every_rule_and_choice(tmp_path):
    result = agglo.segment(pd.read_csv(PENGUINS), 4)
    source = result.report(tmp_path / "page.html")

    page = Page(source)
    assert (tmp_path / "page.html").read_text("utf-8") == source
    assert sum(address.startswith("data:image/png") for address in page.addresses) == 3
    for words in [
        *result.rules()["rule"],
        *result.choices["detail"],
        *result.overview(),
    ]:
        assert words in page.text


@pytest.mark.parametrize("k", [1, 2])
def test_the_smallest_table_has_a_report(k):
    assert f"Segment {k - 1}" in agglo.segment({"x": [1.0, 5.0]}, k).report()


# The frames give the report a phone's and a laptop's width.
PROBE = """<!doctype html><body>
<iframe src="report.html" width="360"></iframe>
<iframe src="report.html" width="1280"></iframe>
<script>onload = () => document.body.textContent = JSON.stringify(
  [...document.querySelectorAll("iframe")].map(frame => {
    const page = frame.contentDocument, root = page.documentElement;
    return {
      overflow: root.scrollWidth - root.clientWidth,
      images: [...page.images].filter(image => image.naturalWidth > 0).length,
      requests: frame.contentWindow.performance.getEntriesByType("resource").length,
    };
  }))</script>"""


def test_in_a_browser_it_fits_the_screen_and_requests_nothing(report, tmp_path):
    if not (browser := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    (probe := report.with_name("probe.html")).write_text(PROBE, "utf-8")
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-sync",
        "--disable-background-networking",
        "--disable-component-update",
        "--allow-file-access-from-files",
        "--dump-dom",
    ]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    flags += [f"--user-data-dir={tmp_path / 'profile'}"]

    dom = subprocess.run([browser, *flags, probe.as_uri()], capture_output=True).stdout

    found = json.loads(unescape(re.findall(r"<body>(\[.*\])", dom.decode())[0]))
    assert found == [{"overflow": 0, "images": 3, "requests": 0}] * 2


def test_ctrl_c_while_the_report_is_drawn_leaves_no_file(shell):
    code = """
import signal
from agglo.cli import main
from agglo.segmentation import report

report._picture = lambda draw: signal.raise_signal(signal.SIGINT)
signal.signal(signal.SIGINT, signal.default_int_handler)
raise SystemExit(main())
"""
    words = ["segment", shell.save(as_csv([HEADER, *customers(90)])), "-o", "out"]
    run = subprocess.run(
        [sys.executable, "-c", code, *words], capture_output=True, timeout=600
    )
    assert (run.returncode, run.stderr.strip()) == (130, b"agglo: error: Interrupted.")
    assert not os.path.exists("out")
