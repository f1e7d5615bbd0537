"""How each kind of sensor is shown, one file each. Pictures, pages and plots all read these."""

from whyrl.core.batches import by_name
from whyrl.core.explanation import Explanation
from whyrl.show.adapters.base import Adapter
from whyrl.show.adapters.codes import CodesAdapter
from whyrl.show.adapters.features import FeaturesAdapter
from whyrl.show.adapters.grid import GridAdapter
from whyrl.show.adapters.image import ImageAdapter
from whyrl.show.adapters.tiles import TilesAdapter

ADAPTERS: dict[str, type[Adapter]] = {
    "image": ImageAdapter,
    "tiles": TilesAdapter,
    "grid": GridAdapter,
    "features": FeaturesAdapter,
    "codes": CodesAdapter,
}


def adapters_for(explanation: Explanation, palette: str = "paper") -> list[Adapter]:
    """One for each sensor that has a map, with images first."""
    sensors = explanation.episode.sensors
    streams = explanation.streams  # Asking for `maps` would add these up, in a copy as large as each.
    mapped = by_name(streams["value"] if streams else explanation.maps)
    names = sorted(mapped, key=lambda name: not sensors[name].fine_grained)
    return [ADAPTERS[sensors[name].kind](explanation, name, palette) for name in names]
