"""The one place that says what kind of thing an array of states is."""

import numpy as np

from whyrl.core.errors import WhyrlError
from whyrl.core.sensor import Sensor
from whyrl.sensors.features import Features
from whyrl.sensors.grid import Grid
from whyrl.sensors.image import LARGEST_CODE, LARGEST_GRID, Image


def recognise(raw: np.ndarray) -> Sensor:
    """The kind decides how states are drawn and some defaults, never what the network gets. The layout stays open."""
    shape = raw.shape[1:]
    if len(shape) <= 1:
        return Features(shape)
    if len(shape) > 4:
        raise WhyrlError(f"A state has shape {shape}. whyrl places maps on states of up to four axes.")
    if len(shape) == 2:
        picture = min(shape) > LARGEST_GRID or (raw.dtype == np.uint8 and raw.max() > LARGEST_CODE)
        return Image(shape) if picture else Grid(shape)
    small = sorted(shape)[-2] <= LARGEST_GRID
    codes = small and raw.dtype.kind in "bui" and raw.max() <= LARGEST_CODE
    return Grid(shape) if codes else Image(shape)
