"""Fixtures and helpers for tests in a browser: Chromium, or for `firefox`, Firefox."""

import os
import shutil

import pytest
from firefox import firefox  # noqa: F401  This file is the plugin that offers it.
from playwright.sync_api import expect, sync_playwright

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if not program and not os.environ.get("CI"):
        pytest.skip("needs Chromium on the PATH, or in $CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(browser):
    faults = []
    with browser.new_context(viewport={"width": 1360, "height": 860}) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on(
            "console",
            lambda message: message.type == "error" and "400" not in message.text and faults.append(message.text),
        )
        page.on(
            "request",
            lambda request: (
                request.url.startswith(("file:", "data:", "blob:", "http://127.0.0.1:")) or faults.append(request.url)
            ),
        )
        yield page
    assert faults == []


def colour(canvas, y, x):
    """At a share of the canvas's height and width, once the page has drawn."""
    script = """async (c, [y, x]) => {
        await new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
        return [...c.getContext("2d").getImageData(x * c.width, y * c.height, 1, 1).data].slice(0, 3);
    }"""
    return canvas.evaluate(script, [y, x])


def point(canvas, y, x):
    box = canvas.bounding_box()
    return {"x": x * box["width"], "y": y * box["height"]}
