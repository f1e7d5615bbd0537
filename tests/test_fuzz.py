"""A quick, seeded run of the fuzz targets, and inputs built to exhaust a reader."""

import pickle

import pytest
from fuzz import TARGETS, attempt

MARKS = '\n\t ,;"#-.['


def mutated(sample, rng):
    data = bytearray(sample)
    for _ in range(rng.integers(1, 4)):
        at, other = rng.integers(len(data) + 1, size=2)
        mark = MARKS[rng.integers(len(MARKS))]
        pieces = [rng.bytes(1), data[other : other + 5], b"9" * rng.integers(9), b"", mark.encode()]
        data[at : at + rng.integers(3)] = pieces[rng.integers(len(pieces))]
    return bytes(data)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", TARGETS)
def test_any_input_gives_a_result_or_a_message(name, rng, tmp_path):
    samples = TARGETS[name][0]
    assert name == "arrays" or all(attempt(name, sample, tmp_path / "input") is not None for sample in samples)
    results = [attempt(name, mutated(samples[n % len(samples)], rng), tmp_path / "input") for n in range(150)]
    assert any(result is None for result in results)


@pytest.mark.parametrize(
    "body",
    [
        pickle.EMPTY_DICT + pickle.NONE + (pickle.DUP + pickle.TUPLE2) * 200 + pickle.NONE + pickle.SETITEM,
        pickle.BYTEARRAY8 + (2**40).to_bytes(8, "little"),
        pickle.NONE + pickle.LONG_BINPUT + b"\xff\xff\xff\x7f",
    ],
    ids=["a key that takes for ever to hash", "a terabyte of nothing", "a huge memo"],
)
def test_pickle_bombs_are_refused(body, tmp_path):
    assert attempt("pickle", b"\x80\x05" + body + pickle.STOP, tmp_path / "input") is None
