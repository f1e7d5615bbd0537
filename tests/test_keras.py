"""Models saved by Keras 3 give what Keras gives."""

import os

import h5py
import pytest
from networks import close, states

import whyrl
from whyrl import WhyrlError


@pytest.fixture(scope="module")
def keras():
    os.environ["KERAS_BACKEND"] = "torch"
    import keras

    return keras


def chain(keras):
    layers = keras.layers
    middle = [layers.Dense(8, "relu"), layers.BatchNormalization(), layers.Dropout(0.5), layers.Dense(8, "gelu")]
    ending = [layers.LayerNormalization(), layers.LeakyReLU(), layers.Dense(3, use_bias=False)]
    return keras.Sequential([keras.Input((5,)), layers.Normalization(mean=1.0, variance=4.0), *middle, *ending])


def dueling(keras):
    layers, pixels = keras.layers, keras.Input((36, 34, 4))
    x = layers.Conv2D(4, 4, 3, "same", activation="relu")(layers.Rescaling(1 / 255)(pixels))
    x = layers.Flatten()(layers.MaxPooling2D()(layers.Conv2D(4, 3, activation="elu")(x)))
    value, advantage = layers.Dense(1)(x), layers.Dense(3)(x)
    return keras.Model(pixels, value + (advantage - keras.ops.mean(advantage, axis=1, keepdims=True)))


def actor_critic(keras):
    layers, board = keras.layers, keras.Input((3, 3, 3))
    x = layers.Dense(8, "tanh")(layers.Flatten()(board))
    return keras.Model(board, [layers.Dense(3, "softmax")(x), layers.Dense(1)(x)])


def two_inputs(keras):
    layers, inputs = keras.layers, {"goal": keras.Input((2,), name="goal"), "arm": keras.Input((3,), name="arm")}
    x = layers.Concatenate()([layers.Dense(4, "relu")(inputs["arm"]), inputs["goal"]])
    return keras.Model(inputs, layers.Dense(2, "tanh")(x) * 2.0)


def nested(keras):
    layers, features = keras.layers, keras.Input((5,))
    trunk = keras.Sequential([keras.Input((5,)), layers.Dense(6, "relu"), layers.Dense(6, "relu")])
    return keras.Model(features, layers.Dense(3)(trunk(features)))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("suffix", ["keras", "h5"])
@pytest.mark.parametrize("make", [chain, dueling, actor_critic, two_inputs, nested])
def test_outputs_equal_keras(keras, tmp_path, rng, make, suffix):
    model = make(keras)
    model.set_weights([weight + rng.random(weight.shape, "f4") / 10 for weight in model.get_weights()])
    model.save(tmp_path / f"agent.{suffix}")
    given = {each.name: states(8, each.shape[1:]) * (255 if make is dueling else 1) for each in model.inputs}
    given = given if len(given) > 1 else next(iter(given.values()))
    result = whyrl.explain(tmp_path / f"agent.{suffix}", given, "z+")
    close(result.outputs, keras.tree.flatten(model(given))[0].detach())
    assert bool(result.streams) == (make is dueling)


def test_what_is_not_read_is_not_called_damaged(keras, tmp_path):
    model = keras.Sequential([keras.Input((3,)), keras.layers.Lambda(lambda x: x / 2), keras.layers.Dense(2)])
    model.save(tmp_path / "lambda.keras")
    model.save_weights(tmp_path / "only.weights.h5")
    for name, message in (("lambda.keras", "Lambda layer, which is not read"), ("only.weights.h5", "but no model")):
        with pytest.raises(WhyrlError, match=message):
            whyrl.load(tmp_path / name)


def test_the_limit_is_on_all_arrays_together(tmp_path):
    with h5py.File(tmp_path / "agent.h5", "w") as file:
        file.attrs["model_config"] = "{}"
        for number in range(9):
            file.create_dataset(f"model_weights/{number}", (2**13, 2**13), "f4", chunks=True)
    with pytest.raises(WhyrlError, match=r"2,304\.0 MiB, over the limit"):
        whyrl.load(tmp_path / "agent.h5")
