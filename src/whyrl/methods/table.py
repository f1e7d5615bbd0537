"""The table of methods."""

import inspect
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from whyrl.core.errors import WhyrlError, unknown


@dataclass(frozen=True)
class Method:
    """Its code is a function `(query, *, options)` that returns named arrays with an entry for each state, and
    perhaps a list of `"reasons"` and plain data `"about"` the whole episode.

    One that first learns from the whole episode is a class instead. It is made once, with `(request, *, options)`,
    and then called with each query. It may work out a `chunk` of its own.
    """

    name: str
    source: str | Callable[..., Any]  # "module:name" in this package, imported on first use.
    caption: str
    style: str = "size"  # What pictures draw: "size", "sign", "gain" (positive only) or "above-average".
    reads_graph: bool = True  # It needs the inner operations of each state's own path through the network.
    on_cells: dict[str, Any] = field(default_factory=dict)  # Defaults for tiles and features, unlike pixels.
    chunk: int | None = 2**16  # Most states in one query. With None, it gets the whole episode.
    threads: bool = True
    weighs_memory: bool = False  # It also gives the memory's share of each decision, which takes 32 more passes.
    needs_position: bool = True  # On a level, it matters where the agent stands.

    @cached_property
    def code(self) -> Callable[..., Any]:
        return pkgutil.resolve_name(f"{__package__}.{self.source}") if isinstance(self.source, str) else self.source

    @cached_property
    def defaults(self) -> dict[str, Any]:
        parameters = inspect.signature(self.code).parameters.values()
        return {p.name: p.default for p in parameters if p.kind == p.KEYWORD_ONLY}

    def options(self, given: dict[str, Any], *, cells: bool) -> dict[str, Any]:
        strange = given.keys() - self.defaults.keys()
        if strange and isinstance(self.source, str):
            raise unknown(f"option of {self.name}", min(strange), self.defaults)
        return {**self.defaults, **(self.on_cells if cells else {}), **given}

    def start(self, request: Any, options: dict[str, Any]) -> Callable[[Any], dict[str, Any]]:
        """The function from a query to its arrays."""
        return self.code(request, **options) if isinstance(self.code, type) else partial(self.code, **options)


_signed = partial(Method, style="sign")
_perturbing = partial(Method, reads_graph=False, chunk=8)
_LOCAL = {"radius": 1, "sigma": 1.0}

METHODS = {
    method.name: method
    for method in [
        Method(
            "argmax",
            "lrp.recipes:argmax",
            "Colour marks the few things that did most to make up the action's rating.",
            weighs_memory=True,
        ),
        Method("z+", "lrp.recipes:z_plus", "Colour marks everything that added to the action's rating."),
        _signed("epsilon", "lrp.recipes:epsilon", "One colour added to the action's rating, and the other cut it."),
        _signed("contrast", "lrp.recipes:contrast", "One colour speaks for this action, and the other for its rival."),
        _signed("gradient", "gradients:gradient", "A slight increase here would raise, or lower, the action's rating."),
        _signed(
            "integrated-gradients",
            "gradients:integrated_gradients",
            "Colour shows how each part raised or lowered the rating, compared with a blank input.",
            reads_graph=False,
            chunk=64,
        ),
        _signed(
            "guided-backprop", "gradients:guided_backprop", "Colour outlines patterns that excite the active units."
        ),
        _signed("deconvolution", "gradients:deconvolution", "Colour outlines patterns that the network is tuned to."),
        Method("grad-cam", "grad_cam:grad_cam", "Colour marks the rough regions that support the action."),
        _signed("guided-grad-cam", "grad_cam:guided_grad_cam", "Colour outlines patterns in the supporting regions."),
        _perturbing(
            "occlusion",
            "perturbation.recipes:occlusion",
            "Hiding what speaks for the action lowers its rating; hiding what speaks against it raises it.",
            style="sign",
            on_cells={"patch": 1},
            chunk=256,
        ),
        _perturbing(
            "blur",
            "perturbation.recipes:blur",
            "Blurring the coloured places changes the outputs most.",
            on_cells=_LOCAL,
        ),
        _perturbing(
            "sarfa",
            "perturbation.recipes:sarfa",
            "Hiding the coloured places hurts this action and leaves the others alone.",
            on_cells={"radius": 0, "fill": "blank"},
        ),
        _perturbing(
            "rise",
            "perturbation.recipes:rise",
            "When random parts are hidden, the action rates best if the coloured places stay visible.",
            style="above-average",
            on_cells={"grid": None},
        ),
        _perturbing(
            "objects",
            "objects.method:Objects",
            "How far each object speaks for the action or against it, found by running the agent without that object.",
            style="sign",
            chunk=32,
            weighs_memory=True,
        ),
        _perturbing(
            "shapley",
            "shapley.method:Shapley",
            "How far each part speaks for the action or against it, compared with its usual values.",
            style="sign",
            weighs_memory=True,
        ),
        _perturbing(
            "action-based",
            "perturbation.recipes:action_based",
            "What it is looking at: the darker a tile's box, the more its next move depends on seeing that tile.",
            chunk=256,
        ),
        _perturbing(
            "forecast",
            "forecast:forecast",
            "What it will change: the darker a tile's box, the likelier that tile is the next one changed.",
            style="gain",
        ),
        _perturbing(
            "reward-based",
            "reward:RewardBased",
            "What is worth changing: the darker a tile's box, the more the level gains if that tile is replaced.",
            style="gain",
            needs_position=False,
            chunk=256,
        ),
    ]
}


def named(name: Any) -> Method:
    if not isinstance(name, str):
        raise WhyrlError(f"method must be one name or one function, not {name!r}.")
    plain = name.strip().lower().replace("_", "-")
    if plain not in METHODS:
        raise unknown("method", name, METHODS)
    return METHODS[plain]
