"""Timings of whyrl beside its peers. Run `python -m benchmarks --help`."""

import sys
from types import ModuleType

sys.modules["zennit.torchvision"] = ModuleType("zennit.torchvision")  # Its ResNet helpers would import torchvision.
