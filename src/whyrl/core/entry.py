"""The one way up through the layers: conveniences such as `result.save(path)` find their code when first used."""

import pkgutil
from typing import Any


def above(name: str) -> Any:
    """`"show:save"` is the function `save` of `whyrl.show`."""
    return pkgutil.resolve_name(f"whyrl.{name}")
