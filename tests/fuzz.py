"""Fuzz targets for the readers that we wrote. Any input must give a result or a WhyrlError.

test_fuzz.py runs them briefly on seeded mutations. For a long, coverage-guided run:

    pip install atheris
    python tests/fuzz.py TARGET -max_total_time=600
"""

import contextlib
import gc
import io
import json
import pickle
import re
import sys
import tempfile
import types
import zipfile
from pathlib import Path

import h5py
import joblib
import numpy as np
import torch

import whyrl
from whyrl.levels import files, game_file
from whyrl.levels.games import GAMES

DATA = Path(__file__).with_name("data")
READERS = r"pickle$|whyrl\.(loaders|storage|levels\.(files|level|brief|game_file|entries))"


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def written(write, *values, **named):
    file = io.BytesIO()
    write(file, *values, **named)
    return file.getvalue()


def baselines():
    shapes = {
        "convnet/Conv": (8, 8, 1, 1),
        "convnet/Conv_1": (4, 4, 1, 1),
        "convnet/Conv_2": (3, 3, 1, 1),
        "action_value/fully_connected": (121, 2),
    }
    variables = {
        f"deepq/q_func/{name}/{part}:0": np.ones(size, "f2")
        for name, shape in shapes.items()
        for part, size in (("weights", shape), ("biases", shape[-1]))
    }
    return written(lambda file: joblib.dump(variables, file))


def sb3_settings():
    spaces = {
        "observation_space": {
            ":type:": "<class 'spaces.Box'>",
            "_shape": [2],
            "dtype": "f4",
            "low": "0",
            "high": "[1 1]",
        },
        "action_space": {":type:": "<class 'spaces.Discrete'>", "n": "2"},
    }
    activation = {"activation_fn": "<class 'torch.nn.modules.activation.ELU'>"}
    return json.dumps(
        {"policy_class": {"__module__": "sb3_contrib.qrdqn.policies"}, "policy_kwargs": activation, **spaces}
    ).encode()


def keras_settings():
    layers = [
        {
            "class_name": "Conv2D",
            "config": {
                "name": "c",
                "batch_input_shape": [None, 4, 4, 1],
                "strides": [1, 1],
                "padding": "same",
                "use_bias": False,
            },
        },
        {
            "class_name": "MaxPooling2D",
            "config": {"name": "p", "pool_size": [2, 2], "strides": [2, 2], "padding": "valid"},
        },
        {"class_name": "Flatten", "config": {"name": "f"}},
    ]
    return json.dumps({"config": {"layers": layers}}).encode()


def as_keras(settings):
    def write(file):
        with h5py.File(file, "w") as model:
            model.attrs["model_config"] = np.bytes_(settings)
            model["model_weights/c/kernel"] = np.ones((3, 3, 1, 1), "f4")
            model["model_weights/c"].attrs["weight_names"] = [b"kernel"]

    return written(write)


WEIGHTS = {"quantile_net.quantile_net.0.weight": torch.ones(4, 2), "quantile_net.quantile_net.0.bias": torch.ones(4)}
POLICY = written(lambda file: torch.save(WEIGHTS, file))
AGENT = (DATA / "agent-v1.safetensors").read_bytes()
HEADER = 8 + int.from_bytes(AGENT[:8], "little")
ARCHIVE = dict(np.load(DATA / "levels-v1.npz"))


def as_archive(meta):
    return written(np.savez, **{**ARCHIVE, "meta": np.array(meta.decode("latin-1"))})


def load(path):
    return whyrl.load(path, scale=1)


TMX = b"""<map width="2" height="1" tilewidth="8" tileheight="8">
<tileset firstgid="1"><tile id="0" class="wall"/></tileset>
<layer width="2" height="1"><data encoding="csv">1,0</data></layer>
<group><layer width="2" height="1"><data encoding="base64" compression="zlib">eJxjZIAAAAAQAAI=</data></layer></group>
<objectgroup><object gid="1" x="1" y="8" width="9" height="8"/></objectgroup></map>"""


def our_map(name):
    return files.contents(GAMES["zelda"], files.Found(np.eye(2, dtype=int), (0, 1), [(1, 1)]), name)[name]


def ldtk_project(value_name="Wall"):
    grid = {"__type": "IntGrid", "__identifier": "Map", "__cWid": 3, "__cHei": 2, "__gridSize": 16, "layerDefUid": 7}
    player = {"__identifier": "Player", "px": [24, 32], "__pivot": [0.5, 1], "width": 16, "height": 16}
    layers = [
        {"__type": "Entities", "entityInstances": [player, {**player, "__identifier": "Torch"}]},
        {**grid, "intGridCsv": [2, 0, 1, 0, 0, 1]},
    ]
    values = [{"value": 1, "identifier": "Key"}, {"value": 2, "identifier": value_name}]
    levels = [
        {"identifier": "Hall", "layerInstances": layers},
        {"identifier": "Attic", "layerInstances": None, "externalRelPath": "Attic.ldtkl"},
    ]
    return {"jsonVersion": "1.5.3", "defs": {"layers": [{"uid": 7, "intGridValues": values}]}, "levels": levels}


def first_level(game):
    return lambda path: whyrl.Level.load(f"{path}#1", game).problems()


def played_game(path):
    game = game_file.read(path)
    return whyrl.Level(game, [list(range(len(game.tiles)))]).problems()


# By name: valid samples, how to wrap a mutated sample as a file, and the reader.
TARGETS = {
    "pickle": (
        [baselines(), pickle.dumps((zipped({"model": baselines()}), {"a": np.ones(2)}), 4)],
        bytes,
        load,
    ),
    "sb3": ([sb3_settings()], lambda data: zipped({"data": data, "policy.pth": POLICY}), load),
    "keras": ([keras_settings()], as_keras, load),
    "agent": ([AGENT[8:HEADER]], lambda data: len(data).to_bytes(8, "little") + data + AGENT[HEADER:], load),
    "arrays": (
        [written(np.save, np.ones((3, 3, 8, 1), "f4"))],
        lambda data: zipped({"parameter_list": "", "parameters": zipped({"model/c1/w:0.npy": data})}),
        load,
    ),
    "archive": ([ARCHIVE["meta"].item().encode()], as_archive, whyrl.load_explanations),
    "level": (
        [b"Title\nP.#\nK.D\n\nP  \n", b"wwww\nwA1w\nwwww", (DATA / "level-v1.json").read_bytes()],
        bytes,
        first_level("zelda"),
    ),
    "sheet": ([b",0,1\n0,wall,key\n1,1,2\n", b"My hall;;\nP;;\n;K;\n"], bytes, first_level("zelda")),
    "xsb": ([b"; 1\n ####\n##@ #\n#$ .#\n#####\nTitle: A\n\n#@$.#"], bytes, first_level("sokoban")),
    "tiled": ([TMX, our_map("a.tmj"), our_map("a.tmx")], bytes, first_level("zelda")),
    "ldtk": ([json.dumps(ldtk_project()).encode()], bytes, first_level("zelda")),
    "game": ([(DATA.parents[1] / "examples/cave.toml").read_bytes()], bytes, played_game),
}


def attempt(name, data, path):
    """The reader's result, or None if it refuses."""
    _, wrap, read = TARGETS[name]
    path.unlink(missing_ok=True)  # Overwriting would wait for the disk.
    path.write_bytes(wrap(data))
    with contextlib.suppress(whyrl.WhyrlError):
        return read(path)
    return None


if __name__ == "__main__":
    import atheris

    target = sys.argv.pop(1)
    with tempfile.TemporaryDirectory() as folder:
        corpus = Path(folder, "corpus")
        corpus.mkdir()
        for number, sample in enumerate(TARGETS[target][0]):
            (corpus / str(number)).write_bytes(sample)
            attempt(target, sample, Path(folder, "input"))
        for function in gc.get_objects():
            if type(function) is types.FunctionType and re.match(READERS, function.__module__ or ""):
                atheris.instrument_func(function)
        atheris.Setup(
            [*sys.argv, "-timeout=20", str(corpus)], lambda data: attempt(target, data, Path(folder, "input"))
        )
        atheris.Fuzz()
