"""Our DQN loop against Stable-Baselines3's, each with 2.5 targets worked out and fitted for every step played."""

import time

import torch
from stable_baselines3 import DQN
from stable_baselines3.common.vec_env import DummyVecEnv

from benchmarks.timing import table
from whyrl.atari.env import AtariEnv
from whyrl.train import dqn
from whyrl.train.run import PREPROCESSING

STEPS = 8192


def make_env():
    return AtariEnv("ms_pacman", PREPROCESSING)


def rate(run):
    start = time.process_time()
    run()
    return STEPS / (time.process_time() - start)


def main():
    same_work = dqn.Settings(steps=STEPS, warm_up=4096, buffer=STEPS, drawn=2.55)
    trainer = dqn.Trainer(make_env, same_work, "cpu")
    trainer.network(torch.zeros(1, 4, 84, 84, dtype=torch.uint8))  # Loads the compiled kernel.
    settings = {
        "buffer_size": STEPS,
        "learning_starts": 128,
        "batch_size": 64,
        "train_freq": 4,
        "gradient_steps": 5,
        "n_steps": 3,
    }
    model = DQN("CnnPolicy", DummyVecEnv([make_env] * 32), device="cpu", **settings)
    rows = ("ours", rate(lambda: list(trainer.rounds()))), ("Stable-Baselines3", rate(lambda: model.learn(STEPS)))
    table("DQN on MsPacman", ["loop", "steps a second"], rows)
