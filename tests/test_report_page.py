"""What the evaluation's page tells its reader."""

from playwright.sync_api import expect
from worlds import played

import whyrl
from whyrl.evaluation.report import Report

ROWS = [  # The method, the metric, and the mean with its interval.
    ("gradient", "selectivity", 0.2, 0.1, 0.3),
    ("z+", "selectivity", 0.35, 0.25, 0.45),
    ("argmax", "selectivity", 1.0, 1.0, 1.0),
    ("random", "selectivity", 0.1, 0.05, 0.15),
    ("gradient", "insertion-black-q", 0.2, 0.1, 0.3),
    ("z+", "insertion-black-q", 0.9, 0.8, 1.0),
    ("gradient", "action-sensitivity", 0.5, 0.4, 0.6),
    ("gradient", "time", 0.002, None, None),
]


def test_the_best_is_marked_and_every_column_is_explained(page, tmp_path):
    names = "method", "metric", "mean", "low", "high"
    rows = [dict(zip(names, row, strict=True), agent="a", n=40, undefined=0) for row in ROWS]
    example = whyrl.explain(*played("features", "q")[1:], "gradient")[:1]
    Report(rows, {"a": {"gradient": example}}).save(tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator("h1.agent")).to_have_text("a on 40 states")
    expect(page.locator("td + td")).to_have_text(
        [
            *("0.2 (0.1 to 0.3) ★", "0.35 (0.25 to 0.45) ☆", "1", "0.1 (0.05 to 0.15)"),
            *("0.2 (0.1 to 0.3)", "0.9 (0.8 to 1) ★"),
            "0.5 (0.4 to 0.6) ★",
            "0.002 ★",
        ]
    )
    expect(page.locator(".warning")).to_contain_text(["No method beats the control “random”", "Noise wins"])
    text = page.inner_text("body")
    assert "black: hidden features are set to zero" in text
    assert "pixel" not in text
