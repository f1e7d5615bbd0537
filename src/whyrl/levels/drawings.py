"""Pictures for tiles: our own, drawn from shapes on a 100 by 100 canvas."""

from collections.abc import Callable

from PIL import Image, ImageDraw

INK, WHITE, FLOOR, GROUT = "#33303f", "#ffffff", "#f6f0e2", "#e9e0cb"
ZOOM = 4


class Pen:
    def __init__(self, ground: Image.Image | None = None) -> None:
        self.image = ground.copy() if ground else Image.new("RGB", (100 * ZOOM,) * 2, GROUT)
        self._draw = ImageDraw.Draw(self.image)

    def box(self, fill: str, *corners: float, radius: float = 4, edge: str | None = None) -> None:
        self._draw.rounded_rectangle([v * ZOOM for v in corners], radius * ZOOM, fill, edge, 3 * ZOOM)

    def oval(self, fill: str, x: float, y: float, rx: float, ry: float = 0, edge: str | None = None) -> None:
        ry = ry or rx
        self._draw.ellipse([v * ZOOM for v in (x - rx, y - ry, x + rx, y + ry)], fill, edge, 3 * ZOOM)

    def shape(self, fill: str, *points: float, mirror: bool = False) -> None:
        for side in _sides(points, mirror):
            self._draw.polygon([v * ZOOM for v in side], fill)

    def line(self, fill: str, width: float, *points: float, mirror: bool = False) -> None:
        for side in _sides(points, mirror):
            self._draw.line([v * ZOOM for v in side], fill, round(width * ZOOM))
            for x, y in zip(side[::2], side[1::2], strict=True):
                self.oval(fill, x, y, width / 2)

    def eyes(self, y: float, gap: float, size: float) -> None:
        for x in (50 - gap, 50 + gap):
            self.oval(WHITE, x, y, size)
            self.oval(INK, x, y + 0.5, size / 2)


def _sides(points: tuple[float, ...], mirror: bool) -> list[list[float]]:
    mirrored = [v if i % 2 else 100 - v for i, v in enumerate(points)]
    return [list(points), mirrored] if mirror else [list(points)]


def _wall(pen: Pen) -> None:
    pen.box("#8e99ad", -5, -5, 105, 105)
    for row, shift in enumerate((0, -25, 0, -25)):
        for brick in range(3):
            x, y = shift + 50 * brick, 25 * row
            pen.box(("#aab4c5", "#b3bccb")[(row // 2 + brick) % 2], x + 2, y + 2, x + 48, y + 23, radius=3)


def _player(pen: Pen) -> None:
    pen.oval(GROUT, 50, 87, 24, 5)
    pen.line("#5a3d2b", 9, 42, 74, 42, 84, mirror=True)
    pen.box("#2f6fde", 31, 50, 69, 77, radius=10)
    pen.box("#f2b632", 31, 66, 69, 71, radius=0)
    pen.oval("#ffd3a8", 50, 37, 18)
    pen.shape("#2456b3", 30, 33, 35, 18, 50, 11, 65, 18, 70, 33)
    pen.line("#e5484d", 5, 52, 13, 62, 8, 70, 11)
    pen.line(INK, 4.5, 43, 39, 43, 41, mirror=True)
    pen.line("#9aa5b8", 5, 78, 38, 75, 62)
    pen.line("#5a3d2b", 4, 69, 62, 82, 64)


def _key(pen: Pen) -> None:
    for colour, width in (("#a86a00", 14), ("#ffc531", 8)):
        pen.line(colour, width, 42, 42, 76, 76, 67, 85)
        pen.line(colour, width, 63, 63, 55, 71)
        pen.oval(colour, 34, 34, 14 + width / 2)
    pen.oval(FLOOR, 34, 34, 10, edge="#a86a00")


def _door(pen: Pen) -> None:
    for colour, inset in (("#5f6b82", 0), ("#b5692f", 7)):
        pen.oval(colour, 50, 42, 33 - inset)
        pen.box(colour, 17 + inset, 42, 83 - inset, 91, radius=0)
    pen.line("#8a4a1c", 2.5, 41, 20, 41, 89, mirror=True)
    for y in (38, 72):
        pen.box("#54403a", 24, y, 76, y + 5, radius=0)
    pen.oval("#ffc531", 66, 58, 5)


def _bat(pen: Pen) -> None:
    pen.oval(GROUT, 50, 84, 18, 4)
    pen.shape("#7a4fd0", 42, 42, 24, 26, 6, 40, 9, 60, 18, 53, 26, 63, 33, 55, 42, 62, mirror=True)
    pen.shape("#56319f", 37, 42, 38, 22, 48, 35, mirror=True)
    pen.oval("#56319f", 50, 50, 15, 18)
    pen.eyes(46, 6.5, 5)
    pen.shape(WHITE, 44, 56, 46, 62, 48, 56, mirror=True)


def _scorpion(pen: Pen) -> None:
    for y in (58, 66, 74):
        pen.line("#a8321e", 3.5, 42, y - 4, 27, y - 6, 20, y, mirror=True)
    pen.line("#d9482b", 6, 42, 70, 33, 82, mirror=True)
    for x in (29, 71):
        pen.oval("#d9482b", x, 85, 8)
    pen.shape(FLOOR, 29, 84, 26, 94, 35, 93, mirror=True)
    for x, y, size in ((52, 40, 8), (57, 30, 7), (56, 20, 6.5), (48, 14, 6)):
        pen.oval("#e8663f", x, y, size)
    pen.shape(INK, 44, 10, 32, 23, 46, 19)
    pen.oval("#d9482b", 50, 60, 15, 18)
    pen.eyes(66, 6, 4.5)


def _spider(pen: Pen) -> None:
    for knee, foot in (((30, 24), (17, 30)), ((22, 41), (9, 51)), ((24, 58), (14, 73)), ((34, 70), (29, 86))):
        pen.line("#2c5545", 4.5, 46, 54, *knee, *foot, mirror=True)
    pen.oval("#2f7d5b", 50, 40, 17, 19)
    pen.shape("#b9f26b", 50, 27, 56, 36, 50, 45, 44, 36)
    pen.oval("#2c5545", 50, 62, 14, 12)
    pen.eyes(62, 6, 4.5)


def _crate(pen: Pen) -> None:
    pen.box("#dfa15a", 14, 14, 86, 86, radius=6, edge="#8a5320")
    pen.box("#c9853d", 25, 25, 75, 75, radius=1, edge="#8a5320")
    pen.line("#8a5320", 12, 31, 31, 69, 69, mirror=True)
    pen.line("#dfa15a", 7, 29, 29, 71, 71, mirror=True)


def _target(pen: Pen) -> None:
    for colour, radius in (("#e5484d", 28), (WHITE, 20), ("#e5484d", 11)):
        pen.oval(colour, 50, 50, radius)


DRAWINGS: dict[str, Callable[[Pen], None]] = {
    "floor": lambda _: None,
    "wall": _wall,
    "player": _player,
    "key": _key,
    "door": _door,
    "bat": _bat,
    "scorpion": _scorpion,
    "spider": _spider,
    "crate": _crate,
    "target": _target,
}
