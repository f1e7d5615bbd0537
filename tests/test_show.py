"""Pictures, video and archives."""

import subprocess
import sys
from dataclasses import replace

import av
import numpy as np
import pytest
from conftest import ROOT
from networks import Duel, finished, states
from PIL import Image
from torch import nn

import whyrl
from whyrl import WhyrlError
from whyrl.show import image_panel, level_panel, vector_panel
from whyrl.show.drawing import AMBER, BLUE, Drawing
from whyrl.show.highlights import key_moments
from whyrl.show.pictures import panel


@pytest.fixture(scope="module")
def result(enduro, drive):
    return whyrl.explain(enduro, drive)


def with_spots(result, sign=1):
    """One square of value, and one of advantage that is a hundred times weaker."""
    value, advantage = np.zeros((2, *result.maps.shape), np.float32)
    value[:, 21:28, 42:49], advantage[:, 63:70, 21:28] = sign, sign / 100
    return replace(result, arrays={**result.arrays, "value": value, "advantage": advantage})


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("palette", "colours"), [("paper", [(255, 48, 48), (40, 255, 80)]), ("colorblind", [BLUE, AMBER])]
)
def test_each_stream_lights_its_own_place_on_the_screen(result, palette, colours, sign):
    picture = image_panel.draw(Drawing(with_spots(result, sign), palette), 5)[0]
    for colour, centre in zip(colours, [(24.5, 45.5), (66.5, 24.5)], strict=True):
        lit = np.argwhere((picture == colour).all(2))
        assert (lit.mean(0) + 0.5) / picture.shape[:2] * 84 == pytest.approx(centre, abs=0.2)


def test_one_scale_serves_the_whole_episode(result):
    spots = with_spots(result)
    spots.streams["value"][1] /= 10
    spots.streams["value"][2] *= 1000
    drawing = Drawing(spots)
    assert [drawing.layers[0].strength(drawing.tracks(t)).max() for t in range(3)] == pytest.approx([1, 0.1**0.7, 1])
    assert drawing.shares(drawing.tracks(0)) == pytest.approx([100 / 101, 1 / 101])


def test_an_empty_map_is_labelled(result):
    spots = with_spots(result)
    for stream in spots.streams.values():
        stream[1] = 0
    drawing = Drawing(spots)
    assert [drawing.note(0), drawing.note(1)[:9]] == ["", "Empty map"]
    assert panel(drawing, 1)[-20:].max() > 200 > panel(drawing, 0)[-20:].max()


def test_higher_saliency_gets_a_darker_box_and_unseen_cells_are_marked(zelda):
    result = whyrl.explain(zelda, [finished((6, 10))])
    result.maps[:] = 0
    result.maps[0, 2, 1:4], result.unseen[0, 2, 5] = (0.2, 0.5, 1), True
    picture = level_panel.draw(Drawing(result), 0)[0]
    light = picture.reshape(7, 44, 11, 44, 3).mean((1, 3, 4))[2]
    assert light[0] > light[1] > light[2] > light[3]
    assert light[4] == pytest.approx(light[0], abs=1)
    assert light[4] > light[5] + 20


def test_features_get_bars_with_their_sign():
    result = whyrl.explain(nn.Linear(2, 2), np.ones((1, 2)), "gradient")
    result.maps[0] = 1, -0.5
    picture = vector_panel.draw(Drawing(result), 0)[0][:, : vector_panel.NAMES + vector_panel.BARS + 1]
    right, left = (np.argwhere((picture == colour).all(2))[:, 1] for colour in (AMBER, BLUE))
    assert left.max() == right.min()
    assert len(right) == pytest.approx(2 * len(left), rel=0.05)


@pytest.mark.parametrize("suffix", ["mp4", "gif"])
def test_video_has_every_step(result, tmp_path, suffix):
    result.save(tmp_path / f"run.{suffix}")
    with av.open(tmp_path / f"run.{suffix}") as video:
        codec, frames = (
            video.streams.video[0].codec_context,
            [f.to_ndarray(format="rgb24") for f in video.decode(video=0)],
        )
        assert suffix == "gif" or (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
    expected = panel(Drawing(result), 40)
    assert len(frames) == 70
    assert np.abs(frames[40][: len(expected)].astype(int) - expected).mean() < 4


def test_highlights_cut_a_video_down(result, tmp_path):
    result.save(tmp_path / "run.mp4", highlights=1)
    (moment,) = key_moments(result.outputs, result.episode.observations, 1)
    with av.open(tmp_path / "run.mp4") as video:
        assert video.streams.video[0].frames == min(70, moment + 11) - max(0, moment - 10)


def test_key_moments_are_important_apart_and_unlike():
    outputs, seen = np.zeros((200, 3)), np.eye(200)
    outputs[[30, 35, 90, 150, 180], 0] = 9, 8, 7, 6, 5
    seen[90:140] = seen[28]
    assert key_moments(outputs, seen, 3) == [30, 150, 180]


def test_a_sheet_puts_methods_side_by_side(result, enduro, tmp_path):
    results = [result, whyrl.explain(enduro, result.episode, "gradient")]
    whyrl.save(results, tmp_path / "sheet.png", steps=[9])
    sheet = np.asarray(Image.open(tmp_path / "sheet.png"))
    assert np.array_equal(sheet[:, -320:], panel(Drawing(results[1]), 9))
    with pytest.raises(WhyrlError, match="different states"):
        whyrl.save([result, whyrl.explain(Duel(), states())], tmp_path / "sheet.png")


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
