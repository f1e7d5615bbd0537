"""One step with its methods side by side, and a sheet of such steps."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from whyrl.show import image_panel, level_panel, vector_panel
from whyrl.show.drawing import AMBER, Drawing
from whyrl.show.text import BRIGHT, DIM, stack, strip

PANELS = {"image": image_panel.draw, "level": level_panel.draw, "vector": vector_panel.draw}
GAP = 10


def panel(drawing: Drawing, step: int) -> np.ndarray:
    e, parts = drawing.explanation, PANELS[drawing.kind](drawing, step)
    space = e.action_space
    width, action = max(part.shape[1] for part in parts), e.actions[step]
    amount = f"{e.outputs[step, action]:.0%}" if space.policy else f"{space.output_word} {e.outputs[step, action]:.2f}"
    title = strip(width, 17, (e.label, BRIGHT), (f"step {step}" * (len(e) > 1), DIM))
    move = strip(width, 15, (space.describe(action), AMBER), (amount, DIM))
    note = drawing.note(step) or (e.episode.outcome.partition(":")[0] if step == len(e) - 1 else "")
    return stack([title, move, *parts, strip(width, 13, (note, BRIGHT))], 0)


def picture(drawings: Sequence[Drawing], step: int) -> np.ndarray:
    panels = [panel(drawing, step) for drawing in drawings]
    return _grid(panels, 1 if drawings[0].kind == "vector" else 4)


def sheet(drawings: Sequence[Drawing], steps: Sequence[int], path: Path) -> None:
    across = max(1, {"image": 4, "level": 3, "vector": 2}[drawings[0].kind] // len(drawings))
    Image.fromarray(_grid([picture(drawings, step) for step in steps], across)).save(path, "png")


def _grid(parts: list[np.ndarray], across: int) -> np.ndarray:
    return stack([stack(parts[i : i + across], 1, GAP) for i in range(0, len(parts), across)], 0, GAP)
