"""Pictures, video and archives."""

import subprocess
import sys

import av
import numpy as np
import pytest
from conftest import ROOT
from networks import Duel, finished, states
from PIL import Image
from showing import LOSS, story_of, with_a_mistake, with_spots
from torch import nn

import whyrl
from whyrl import WhyrlError
from whyrl.sensors import KINDS
from whyrl.show import packing, text
from whyrl.show.adapters import ADAPTERS, adapters_for
from whyrl.show.colours import AMBER, BLUE, PALETTES, WHITE
from whyrl.show.highlights import key_moments
from whyrl.show.pictures import picture
from whyrl.show.video import write_video


@pytest.fixture(scope="module")
def result(enduro, drive):
    return whyrl.explain(enduro, drive)


def frames_of(path):
    with av.open(path) as video:
        return [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]


def test_every_kind_of_sensor_has_an_adapter():
    assert set(ADAPTERS) == set(KINDS.values())


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("palette", PALETTES)
def test_each_stream_lights_its_own_place_and_hides_nothing(result, palette, sign):
    spots = with_spots(result, sign)
    plain = with_spots(result, 0).overlay(5).astype(int)
    lit = spots.overlay(5, palette=palette)
    (adapter,) = adapters_for(spots, palette)
    for layer, (row, column), strength in zip(adapter.layers, [(24.5, 45.5), (66.5, 24.5)], [1, 0.1**0.7], strict=True):
        at = round(row / 84 * lit.shape[0]), round(column / 84 * lit.shape[1])
        cover = adapter.opacity * strength
        assert lit[at] == pytest.approx(plain[at] * (1 - cover) + np.multiply(layer.colour, cover), abs=2)
        assert cover < 0.7
    changed = np.argwhere((lit != plain).any(2)[: len(lit) // 2])
    assert (changed.mean(0) + 0.5) / lit.shape[:2] * 84 == pytest.approx((24.5, 45.5), abs=0.2)


def test_one_scale_serves_the_whole_episode_and_the_legend_gives_it(result):
    spots = with_spots(result)
    spots.streams["value"][1] /= 10
    spots.streams["value"][2] *= 1000
    (adapter,) = adapters_for(spots)
    assert [adapter.layers[0].strength(adapter.tracks(t)[0]).max() for t in range(3)] == pytest.approx([1, 0.1**0.7, 1])
    assert [key.text for key in adapter.keys(0)] == ["value 99%", "advantage 1%, drawn 10\u00d7 as bright"]


def test_a_stream_with_a_large_share_is_never_invisible(result):
    spots = with_spots(result)
    for stream in spots.streams.values():
        stream[1] /= 20
    (adapter,) = adapters_for(spots)
    assert adapter.keys(1)[0].text == "value 99%, drawn 19\u00d7 as bright"
    assert adapter.layers_at(1)[0].strength(adapter.tracks(1)[0]).max() == pytest.approx(0.95**0.7)


def test_a_thousand_dense_maps_fit_their_share_of_a_page():
    def at(levels, step):
        noise = np.random.default_rng(step).exponential(0.03, (2, 84, 84)) * (np.arange(84) % 3 == 0)
        return np.rint(noise.clip(max=1) * levels).astype(np.int8)

    series, levels = packing.rounded(at, 1000)
    assert packing.rounded(at, 100)[1] > levels
    assert len(series.pack(range(32))) < 32 * packing.MAP_BYTES


def test_no_colour_means_two_things():
    for streams in PALETTES.values():
        assert len({*streams.values(), AMBER, BLUE, WHITE}) == 5


def test_an_empty_map_is_labelled(result):
    spots = with_spots(result)
    for stream in spots.streams.values():
        stream[1] = 0
    story = story_of(spots)
    assert [story.lead.adapters[0].note(step)[:9] for step in (0, 1)] == ["", "Empty map"]
    assert picture(story, 1)[-20:].max() > 200 > picture(story, 0)[-20:].max()


def test_a_map_too_faint_to_see_is_labelled(enduro, drive):
    result = whyrl.explain(enduro, drive[40:48], "gradient")
    result.maps[1] /= 1000
    assert [adapters_for(result)[0].note(step)[:9] for step in (0, 1)] == ["", "Faint map"]


def test_higher_saliency_gets_a_darker_box_and_unseen_cells_are_marked(zelda):
    result = whyrl.explain(zelda, [finished((6, 10))])
    result.maps[:] = 0
    result.maps[0, 2, 1:4], result.unseen[0, 2, 5] = (0.2, 0.5, 1), True
    light = result.overlay(0).reshape(7, 44, 11, 44, 3).mean((1, 3, 4))[2]
    assert light[0] > light[1] > light[2] > light[3]
    assert light[4] == pytest.approx(light[0], abs=1)
    assert light[4] > light[5] + 20


def test_features_get_bars_with_their_sign():
    result = whyrl.explain(nn.Linear(2, 2), np.ones((1, 2)), "gradient")
    result.maps[0] = 1, -0.5
    bars = result.overlay(0)[:, :-12]  # Without the newest column of their history.
    right, left = (np.argwhere((bars == colour).all(2))[:, 1] for colour in (AMBER, BLUE))
    assert left.max() == right.min()
    assert len(right) == pytest.approx(2 * len(left), rel=0.05)


def test_accented_letters_have_their_own_shapes():
    shapes = {text.strip(40, 20, (letter, WHITE)).tobytes() for letter in "oöőяλ\uffff"}
    assert len(shapes) == 6


@pytest.mark.parametrize("suffix", ["mp4", "gif"])
def test_video_has_every_step(result, tmp_path, suffix):
    result[:20].save(tmp_path / f"run.{suffix}")
    frames, expected = frames_of(tmp_path / f"run.{suffix}"), picture(story_of(result[:20]), 14)
    assert len(frames) == 20
    assert np.abs(frames[14][: len(expected)].astype(int) - expected).mean() < 4


def test_an_mp4_says_how_to_read_its_colours(tmp_path):
    write_video([np.full((800, 1300, 3), (0, 200, 0), np.uint8)], tmp_path / "green.mp4", "mp4", 1)
    with av.open(tmp_path / "green.mp4") as video:
        codec = video.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
        assert (codec.colorspace, codec.color_range, codec.color_primaries, codec.color_trc) == (6, 1, 1, 13)
    assert frames_of(tmp_path / "green.mp4")[0][400, 600] == pytest.approx([0, 200, 0], abs=3)


def test_highlights_cut_a_video_down(result, tmp_path):
    result.save(tmp_path / "run.mp4", highlights=1)
    (moment,) = key_moments(result.outputs, result.episode.observations, 1)
    assert len(frames_of(tmp_path / "run.mp4")) == min(70, moment + 11) - max(0, moment - 10)


def test_a_highlight_plays_both_futures_of_a_mistake(result, tmp_path):
    with_a_mistake(result).save(tmp_path / "run.mp4", highlights=1, fps=2)
    frames = frames_of(tmp_path / "run.mp4")
    magenta = [(np.abs(frame.astype(int) - (255, 0, 255)).max(2) < 12) for frame in frames]
    held = 1 + 2 * 2
    assert [each.mean() > 0.05 for each in magenta] == [False] * 10 + [True] * (held + len(LOSS.frames) - 1)
    assert np.argwhere(magenta[-1])[:, 1].min() >= frames[0].shape[1] // 2


def test_key_moments_are_important_apart_and_unlike():
    outputs, seen = np.zeros((200, 3)), np.eye(200)
    outputs[[30, 35, 90, 150, 180], 0] = 9, 8, 7, 6, 5
    seen[90:140] = seen[28]
    assert key_moments(outputs, seen, 3) == [30, 150, 180]


def test_a_sheet_puts_methods_side_by_side(result, enduro, tmp_path):
    results = [result, whyrl.explain(enduro, result.episode, "gradient")]
    whyrl.save(results, tmp_path / "sheet.png", steps=[9])
    sheet, overlays = np.asarray(Image.open(tmp_path / "sheet.png")), [each.overlay(9) for each in results]
    top = next(row for row in range(len(sheet)) if np.array_equal(sheet[row : row + 420, :320], overlays[0]))
    assert np.array_equal(sheet[top : top + 420, -320:], overlays[1])
    with pytest.raises(WhyrlError, match="different states"):
        whyrl.save([result, whyrl.explain(Duel(), states())], tmp_path / "sheet.png")


@pytest.mark.parametrize(
    ("name", "count", "options", "message"),
    [
        ("a.html", 0, {}, "a list of one or more"),
        ("a.html", 33, {}, "side by side must be a whole number from 1 to 32"),
        ("a.png", 1, {"steps": 5}, "steps must be a list"),
        ("a.pdf", 1, {"steps": [0] * 65}, "from 1 to 64"),
        ("a.mp4", 1, {"steps": range(10**12)}, "from 1 to 100,000"),
        ("a.png", 1, {"palette": None}, "Unknown palette"),
    ],
)
def test_what_cannot_be_drawn_is_refused_and_leaves_no_file(result, tmp_path, name, count, options, message):
    with pytest.raises(WhyrlError, match=message):
        whyrl.save([result] * count, tmp_path / name, **options)
    assert not any(tmp_path.iterdir())


def test_overlays_and_tables_beyond_their_limits_are_refused(result, monkeypatch):
    assert np.array_equal(result[:3].overlay()[2], result[:3].overlay(2))
    monkeypatch.setattr("whyrl.show.MOST_OVERLAY_BYTES", 2**20)
    with pytest.raises(WhyrlError, match="one step at a time"):
        result.overlay()
    table = whyrl.explain(nn.Sequential(nn.Flatten(), nn.Linear(2050, 2)), np.ones((1, 1025, 2)), "gradient")
    with pytest.raises(WhyrlError, match="too long to draw"):
        table.overlay(0)


def test_archives_keep_everything_and_redraw_without_torch(result, zelda, tmp_path):
    design = whyrl.record(zelda, steps=9, criteria={"enemies": (1, 2)})
    for results in ([whyrl.explain(zelda, design, m) for m in ("argmax", "reward-based")], [result]):
        whyrl.save(results, tmp_path / "run.npz")
        for before, after in zip(results, whyrl.load_explanations(tmp_path / "run.npz"), strict=True):
            assert (before.method, before.options, before.arrays.keys()) == (
                after.method,
                after.options,
                after.arrays.keys(),
            )
            assert all(np.array_equal(array, after.arrays[name]) for name, array in before.arrays.items())
            for name in ("observations", "actions", "rewards", "frames"):
                assert np.array_equal(getattr(before.episode, name), getattr(after.episode, name))
            assert all(
                getattr(before.episode, n) == getattr(after.episode, n)
                for n in ("levels", "sensors", "action_space", "preprocessing", "outcome", "seed", "origin")
            )
    assert np.array_equal(np.load(tmp_path / "run.npz")["maps"], result.maps)
    code = "import sys, whyrl; whyrl.Explanation.load('run.npz').save('a.png')"
    code += "; print({'torch', 'ale_py'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).strip() == "set()"
    result.save(tmp_path / "b.png")
    assert (tmp_path / "a.png").read_bytes() == (tmp_path / "b.png").read_bytes()


def test_files_of_version_1_still_open(tmp_path):
    data = ROOT / "tests/data"
    action, reward = whyrl.load_explanations(data / "levels-v1.npz")
    agent, level = whyrl.load(data / "agent-v1.safetensors"), whyrl.Level.load(data / "level-v1.json")
    assert level == finished() == action.episode.levels[0]
    np.testing.assert_allclose(whyrl.explain(agent, action.episode).maps, action.maps, atol=1e-6)
    assert np.array_equal(whyrl.explain(agent, action.episode, "reward-based").best_tiles, reward.best_tiles)
    atari, episode = whyrl.Explanation.load(data / "atari-v1.npz"), whyrl.Episode.load(data / "episode-v1.npz")
    np.testing.assert_allclose(
        atari.maps.sum((1, 2)) + atari.unassigned, atari.outputs[range(2), atari.actions], rtol=1e-4
    )
    assert np.array_equal(episode.frames, atari.episode.frames)
    assert np.array_equal(whyrl.record("enduro", steps=1).observations[0], episode.observations[0])
