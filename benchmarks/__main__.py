"""Prints Markdown tables. With no argument, it runs every part."""

import argparse
import importlib
import warnings
from pathlib import Path

import torch

PARTS = [path.stem for path in sorted(Path(__file__).parent.glob("[a-z]*.py")) if "def main(" in path.read_text()]

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
warnings.simplefilter("ignore")
torch.set_num_threads(1)
for part in parser.parse_args().parts or PARTS:
    importlib.import_module(f"benchmarks.{part}").main()
