"""The kinds of sensor, one file each."""

from whyrl.core.sensor import Sensor
from whyrl.sensors.codes import Codes
from whyrl.sensors.features import Features
from whyrl.sensors.grid import Grid
from whyrl.sensors.image import Image
from whyrl.sensors.tiles import Tiles

KINDS: dict[str, type[Sensor]] = {kind.kind: kind for kind in (Features, Codes, Image, Grid, Tiles)}
__all__ = ["KINDS", "Codes", "Features", "Grid", "Image", "Tiles"]
