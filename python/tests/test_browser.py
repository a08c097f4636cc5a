"""The reports in a real browser."""

import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

HOSTILE = "<script>console.error(1)</script><img src=x>"


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("there is no `chromium` on the path")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=program, args=quiet)


@pytest.mark.parametrize(
    "arguments",
    [
        ["forecast", "t.csv", "--target", HOSTILE, "--horizon", "1,2"],
        ["forecast", "t.csv", "--target", HOSTILE, "--by", "class"],
        ["forecast", "t.csv", "--target", "class"],
        [
            "sweep",
            "p.toml",
            "--vary",
            f"guess.rate=[0.1,0.2,'{HOSTILE}']",
            "--vary",
            "guess.hidden=0,2",
            "--each=guess.hidden",
        ],
    ],
)
def test_a_report_is_silent_fits_the_screen_and_keeps_text_as_text(browser, command, tmp_path, arguments):
    wave = np.sin(np.arange(400) / 5)
    table = {"time": pd.date_range("2024-01-01", periods=400, freq="h"), HOSTILE: wave}
    pd.DataFrame(table | {"class": np.where(wave > 0, HOSTILE, "low")}).to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "p.toml").write_text(
        "nodes.data = { type = 'read', path = 't.csv' }\n"
        "nodes.guess = { type = 'perceptron', input = 'data.*', target = 'data.class' }"
    )
    command(*arguments, "--report", "report.html")
    address = (tmp_path / "report.html").as_uri()
    for width in (1280, 360):
        page, heard = browser.new_page(viewport={"width": width, "height": 800}), []
        for event in ("console", "pageerror", "request"):
            page.on(event, lambda what, heard=heard: heard.append(getattr(what, "url", what)))
        page.goto(address, wait_until="networkidle")
        assert heard == [address] and page.locator("script, img").count() == 0
        assert "<script>" in page.inner_text("body") and page.locator("svg path").count() > 5
        assert page.evaluate("document.documentElement.scrollWidth") <= width
