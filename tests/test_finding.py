"""Finding things on raw screens: a drawn game whose objects are known, and a slow twin for each kernel."""

from functools import cache
from itertools import combinations

import cv2
import numpy as np
import pytest

from whyrl.atari.screens import SCREENS, UNKNOWN, Film, Frame
from whyrl.core.episode import Episode
from whyrl.core.preprocessing import Preprocessing
from whyrl.objects import sample
from whyrl.objects.cast import Cast
from whyrl.objects.changes import between
from whyrl.objects.clips import Projector
from whyrl.objects.footage import Footage
from whyrl.objects.patches import neighbours, split
from whyrl.objects.things import listed

SKY, WALL, RED, WHITE, GREEN, YELLOW, PINK, TEAL, ORANGE = range(0, 18, 2)
PALETTE = np.zeros((256, 3), np.uint8)
PALETTE[:18:2] = [
    *((0, 0, 60), (120, 120, 120), (220, 40, 40), (240, 240, 240), (40, 200, 40)),
    *((230, 230, 40), (240, 120, 200), (40, 200, 200), (230, 140, 40)),
]
STEPS = 96
CROSS = np.array([[0, 0, 1, 1, 0, 0]] * 2 + [[1] * 6] * 3 + [[0, 0, 1, 1, 0, 0]] * 2, bool)


def screen(time, without=""):
    """`time` counts screens, four to a step. A score and a wall are hidden with the look that they have longest."""
    picture = np.full((210, 160), SKY, np.uint8)
    picture[30:, :8] = picture[30:, 152:] = WALL
    picture[6:16, 60:68] = YELLOW
    if time < 300 or without == "score":
        picture[8:14, 62:66] = SKY
    picture[40:46, 8:152] = ORANGE
    if time >= 300 and without != "bricks":
        picture[40:46, 72:88] = SKY
    if without != "ship":  # Of two colours.
        x = 20 + time % 110
        picture[160:164, x : x + 8], picture[164:170, x : x + 8] = WHITE, RED
    if without != "ball":  # It runs along the wall.
        y = 60 + time % 120
        picture[y : y + 4, 8:10] = GREEN
    if without != "moth" and time % 2:  # On every other screen.
        picture[145:152, 130 - time // 4 :][:, :6][CROSS] = TEAL
    for name, colour, x in (("pink ghost", PINK, 30 + time // 4), ("yellow ghost", YELLOW, 110 - time // 4)):
        if without != name:  # They pass each other.
            picture[100 if colour == PINK else 108 :][:7, x : x + 6][CROSS] = colour
    return picture


@cache
def frame(step, without=""):
    return Frame(np.stack([screen(4 * step + 2, without), screen(4 * step + 3, without)]), PALETTE)


def state(step, pipeline="grey-resize", without=""):
    return np.stack([frame(n, without).preprocessed(pipeline) for n in range(step, step + 4)], -1).astype(int)


@pytest.fixture(scope="module")
def game():
    packed = [frame(step).packed for step in range(STEPS + 3)]
    screens = [b"".join(packed[step : step + 4]) for step in range(STEPS)]
    states = np.uint8([state(step) for step in range(STEPS)]).transpose(0, 3, 1, 2)
    episode = Episode(states).changed(extras={SCREENS: screens}, preprocessing=Preprocessing())
    return Cast.of(Footage.of(episode), {"pink shape": "ghost"}), Film.of(screens, 4)


def dense(changes):
    deltas = np.zeros((len(changes), 84 * 84 * 4))
    deltas[changes.owners, changes.places] = changes.deltas
    return deltas.reshape(-1, 84, 84, 4)


@pytest.mark.parametrize("pipeline", ["grey-resize", "resize-grey", "emulator-grey", "emulator-bilinear"])
@pytest.mark.parametrize("step", [10, 39, 85])
def test_each_object_comes_out_as_if_it_had_never_been_drawn(game, pipeline, step):
    cast, film = game
    found = dense(Projector(Footage(film, Preprocessing(pipeline)), cast.survey).clip(slice(step, step + 1)).without())
    names = ["ship", "ball", "moth", "pink ghost", "yellow ghost", *(["score", "bricks"] if step > 75 else [])]
    assert len(found) == len(names)
    for name in names:
        true = state(step, pipeline, name) - state(step, pipeline)
        assert np.abs(found - true).max((1, 2, 3)).min() <= 1 < np.abs(true).max(), name


def test_objects_come_out_together_as_they_do_alone(game):
    cast, film = game
    clip = Projector(Footage(film, Preprocessing()), cast.survey).clip(slice(10, 12))
    alone = dense(clip.without())
    assert np.array_equal(dense(clip.without([(0, 2, 3), (6, 9)])), [alone[[0, 2, 3]].sum(0), alone[[6, 9]].sum(0)])


def test_kinds_are_called_by_their_look_and_have_a_picture(game):
    cast, film = game
    clip = Projector(Footage(film, Preprocessing()), cast.survey).clip(slice(85, 86))
    names = {cast.kinds.mention(thing, thing.box, None).name for thing in listed(clip.things[clip.newest])}
    assert names == {
        "the red block at the bottom left",
        "the green dot at the bottom left",
        "the teal shape at the bottom left",
        "the ghost on the right",
        "the yellow shape on the left",
        "the display at the top",
        "the scenery at the top",
    }
    assert np.array_equal(cast.sprites["shape of several colours"][..., 3] > 0, CROSS)
    assert np.array_equal(cast.sprites["red block"][[0, -1], 0, :3], PALETTE[[WHITE, RED]])


@pytest.fixture(params=range(4))
def blotches(request):
    rng = np.random.default_rng(request.param)
    return rng.choice(np.uint8([0, 2, 4]), (6, 12, 9), p=[0.6, 0.2, 0.2]).repeat(request.param + 1, 2)


def painted(runs, shape):
    labels = np.full(shape, -1)
    for row, left, right, patch in runs.tolist():
        labels[row, left:right] = patch
    return labels


def test_patches_are_the_connected_pixels_of_one_colour(blotches):
    _, runs, patches = split(blotches[0])
    labels, shapes = painted(runs, blotches[0].shape), {}
    for number, patch in enumerate(patches):
        _, pieces, sizes, _ = cv2.connectedComponentsWithStats((blotches[0] == patch["colour"]).astype(np.uint8))
        piece = pieces[patch["top"], patch["anchor"]]
        left, top, width, height, area = sizes[piece]
        assert np.array_equal(labels == number, pieces == piece)
        assert patch[["top", "left", "bottom", "right", "area"]].item() == (top, left, top + height, left + width, area)
        shapes.setdefault(str(np.argwhere(pieces == piece) - (top, left)), set()).add(patch["shape"])
    assert len(set.union(*shapes.values())) == len(shapes) == sum(map(len, shapes.values()))


@pytest.mark.parametrize("reach", [1, 6])
def test_neighbours_equal_a_plain_search(blotches, reach):
    runs = split(blotches[0]).runs
    gaps = [(a, b, max(a[1], b[1]) - min(a[2], b[2])) for a, b in combinations(runs.tolist(), 2)]
    near = [[a[3], b[3], gap] for a, b, gap in gaps if b[0] - a[0] <= 2 and gap <= reach and a[3] != b[3]]
    assert neighbours(runs, reach).tolist() == near


def test_counts_over_screens_equal_plain_loops(blotches):
    _, runs, patches = split(blotches[0])
    labels, boxes = painted(runs, blotches[0].shape), np.zeros((len(patches), *blotches[0].shape), bool)
    for box, patch in zip(boxes, patches, strict=True):
        box[patch["top"] : patch["bottom"], patch["left"] : patch["right"]] = True
    groups = np.arange(len(patches)) // 3
    covered = sum(boxes[groups == group].any(0) for group in np.unique(groups))
    assert np.array_equal(sample._cover(patches, groups, *labels.shape), covered)

    kept = (blotches[1:3] == blotches[0]).any(0)
    assert np.array_equal(
        sample._lasting(runs, patches, blotches[1:3]), np.bincount(labels.ravel(), kept.ravel()) * patches["figure"]
    )

    blotches[blotches == 0] = UNKNOWN
    counts, usual = np.stack([(blotches == colour).sum(0) for colour in (2, 4)]), sample.commonest(blotches)
    assert np.array_equal(usual == UNKNOWN, counts.sum(0) == 0)
    assert np.array_equal((blotches == usual).sum(0)[usual != UNKNOWN], counts.max(0)[usual != UNKNOWN])


def test_changes_equal_dense_arrays(rng):
    states, others = rng.integers(3, size=(2, 2, 5, 6, 3)).astype(np.float32)
    labels = rng.integers(3, size=(2, 5, 6, 1)) + np.reshape([0, 3], (2, 1, 1, 1))
    owners, amounts, maps = np.arange(6) // 3, rng.normal(size=6), np.zeros((2, 5, 6), np.float32)
    changes = between(states, others, labels, owners)
    changes.spread(amounts, 3, maps)
    sizes = np.stack([np.abs(others - states)[n // 3].sum(2) * (labels[n // 3, ..., 0] == n) for n in range(6)])
    shares = sizes / sizes.sum((1, 2), keepdims=True) * amounts[:, None, None]
    assert maps == pytest.approx(shares.reshape(2, 3, 5, 6).sum(1), abs=1e-6)

    both, changed = changes.together([(3, 5)]), states[1].copy()
    changed.flat[both.places] += both.deltas
    assert np.array_equal(changed, np.where(labels[1] != 4, others[1], states[1]))
