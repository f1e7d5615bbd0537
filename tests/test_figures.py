"""Figures for papers."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.figure import Figure
from networks import finished
from PIL import Image
from showing import with_reasons
from worlds import played

import whyrl


def test_plot_draws_the_map_itself_on_the_users_axes_with_a_colour_bar(enduro, drive):
    result, figure = whyrl.explain(enduro, drive[40:43], "gradient"), Figure()
    ax, other = figure.subplots(1, 2)
    assert result.plot(-1, ax=ax) is ax
    assert np.array_equal(ax.images[-1].get_array(), result.maps[2])
    assert not other.has_data()
    low, high = figure.axes[2].get_ylim()
    assert -low == high == ax.images[-1].norm.vmax


def test_features_are_plotted_as_named_bars():
    result, ax = whyrl.explain(*played("features", "q")[1:], "gradient"), Figure().subplots()
    result.plot(3, ax=ax)
    assert [bar.get_width() for bar in ax.patches] == pytest.approx(result.maps[3].tolist())
    assert ax.get_yticklabels()[1].get_text() == f"feature 1 = {result.episode.observations[3, 1]:.3g}"


def test_a_dict_needs_axes_for_each_entry():
    result = whyrl.explain(*played("dict", "q")[1:], "gradient")
    with pytest.raises(whyrl.WhyrlError, match="one is needed for each of: image, joints"):
        result.plot(0, ax=Figure().subplots())
    assert all(ax.has_data() for ax in result.plot(0, ax=Figure().subplots(1, 2)))
    assert {name: (each.dtype, each.shape[2]) for name, each in result.overlay(0).items()} == dict.fromkeys(
        ("image", "joints"), (np.uint8, 3)
    )


def test_a_pdf_is_light_and_has_real_text(enduro, drive, tmp_path):
    with_reasons(whyrl.explain(enduro, drive)).save(tmp_path / "run.pdf", steps=[9, 50])
    pdf = (tmp_path / "run.pdf").read_bytes()
    assert b"/FontFile2" in pdf  # A TrueType font, which publishers accept and readers can search.
    assert len(pdf) < 100_000


@pytest.mark.parametrize("sensor", ["features", "codes", "table", "grid", "image", "dict", "level"])
def test_every_kind_of_sensor_makes_a_figure_and_a_sheet(sensor, zelda, tmp_path):
    agent, states = (zelda, [finished((6, 10))] * 2) if sensor == "level" else played(sensor, "continuous")[1:]
    result = whyrl.explain(agent, states, "gradient")
    result.method = "gradient $ö<"
    result.save(tmp_path / "run.svg", steps=[1])
    texts = [text.text or "" for text in ElementTree.parse(tmp_path / "run.svg").findall(".//{*}text")]
    assert any(text.startswith("gradient $ö<") for text in texts)
    assert any(re.match(r"Step 1\. (It|Here)", text) for text in texts)
    result.save(tmp_path / "run.png", steps=[1])
    assert Image.open(tmp_path / "run.png").width >= 300
