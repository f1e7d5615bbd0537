"""How each kind of sensor is shown, one file each. Pictures, pages and plots all read these."""

from whyrl.core.explanation import Explanation
from whyrl.core.sensor import Sensor
from whyrl.sensors import Codes, Features, Grid, Image, Tiles
from whyrl.show.adapters.base import Adapter
from whyrl.show.adapters.codes import CodesAdapter
from whyrl.show.adapters.features import FeaturesAdapter
from whyrl.show.adapters.grid import GridAdapter
from whyrl.show.adapters.image import ImageAdapter
from whyrl.show.adapters.tiles import TilesAdapter

ADAPTERS: dict[type[Sensor], type[Adapter]] = {
    Image: ImageAdapter,
    Tiles: TilesAdapter,
    Grid: GridAdapter,
    Features: FeaturesAdapter,
    Codes: CodesAdapter,
}


def adapters_for(explanation: Explanation, palette: str = "paper") -> list[Adapter]:
    """One for each sensor that has a map, with images first."""
    sensors = explanation.episode.sensors
    names = sorted(explanation.maps_by_sensor, key=lambda name: not sensors[name].fine_grained)
    return [_adapter_of(sensors[name])(explanation, name, palette) for name in names]


def _adapter_of(sensor: Sensor) -> type[Adapter]:
    """A kind without one of its own is drawn like the kind that it extends."""
    return next(ADAPTERS[kind] for kind in type(sensor).mro() if kind in ADAPTERS)
