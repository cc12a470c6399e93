"""One slice's frames as a grid: a column for each direction, with its repeats below each other."""

from typing import Any, NamedTuple

import numpy as np
from qtpy.QtCore import QPoint, QRect, Qt, Signal
from qtpy.QtGui import QColor, QImage, QPainter, QPen
from qtpy.QtWidgets import QSizePolicy, QWidget

from ...core.scan import Scan
from ...core.scheme import UNWEIGHTED_B
from ...figures.colours import RED
from ...figures.drawing.upright import upright
from ...viewer.styles import MARKER, grey_limits

SIZES = range(96, 31, -4)  # pixels of a thumbnail: the largest that fits, or else the grid scrolls
HEADING, GAP = 13, 2
MARGIN = 0.2  # of the mask's width, round it
MOST_VOXELS = 128  # along a thumbnail's side


class Column(NamedTuple):
    heading: str
    frames: list[int]


def columns_of(scan: Scan, k: int) -> list[Column]:
    """By shell, then by direction. Many references fill several columns."""
    scheme, frames = scan.schemes[k], np.flatnonzero(scan.usable[k])
    # The repeats of a typical weighted frame.
    counts = np.bincount(scheme.repeats)[scheme.repeats]
    height, columns = int(np.ceil(np.median(counts[scheme.shells == scheme.shells.max()]))), []
    for shell, b in enumerate(scheme.shell_b_values):
        for number, encoding in enumerate(np.unique(scheme.repeats[scheme.shells == shell]), 1):
            own = frames[scheme.repeats == encoding].tolist()
            heading = f"b {b:.0f}" if number == 1 or b <= UNWEIGHTED_B else str(number)
            columns += [Column(heading, own[start : start + height]) for start in range(0, len(own), height)]
    return columns


def _surroundings(scan: Scan, k: int, labels: np.ndarray | None) -> tuple[slice, ...]:
    marked = labels is not None and labels[:, :, k].any()
    i, j = (
        np.nonzero(labels[:, :, k]) if labels is not None and marked else np.array([[0, 0], scan.shape[:2]]).T
    )
    reach = max(int((0.5 + MARGIN * marked) * max(np.ptp(i), np.ptp(j))), 12)
    middles = (i.min() + i.max()) // 2, (j.min() + j.max()) // 2
    return tuple(slice(max(at - reach, 0), at + reach + 1, 1 + 2 * reach // MOST_VOXELS) for at in middles)


class Thumbnails(QWidget):
    """Frames of one shell share their brightness, so that one that lost signal looks dark."""

    chosen = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.rejected: set[int] = set()
        self.selected: int | None = None
        self.whites: dict[int, float] = {}
        self.places: dict[int, QRect] = {}
        self._columns: list[Column] = []
        self._images: dict[int, QImage] = {}
        self._headings: list[tuple[QRect, str]] = []
        self._aspect, self._room = 1.0, (1, 1)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Minimum)

    def fill(self, scan: Scan | None, k: int = 0, labels: np.ndarray | None = None) -> None:
        self._columns, self._images, self.whites = [], {}, {}
        if scan is not None:
            self._columns, turn = columns_of(scan, k), upright(scan.affine)
            frames, shells = np.flatnonzero(scan.usable[k]), scan.schemes[k].shells
            crops = turn(np.nan_to_num(scan.data[:, :, k][_surroundings(scan, k, labels)][..., frames]))
            whites = [grey_limits(crops[..., shells == shell])[1] for shell in range(shells.max() + 1)]
            rows, across, _ = crops.shape
            width, height = scan.voxel_size[1::-1] if turn.swapped else scan.voxel_size[:2]
            self._aspect = across * width / (rows * height)
            for n, frame in enumerate(frames.tolist()):
                self.whites[frame] = whites[shells[n]]
                grey = (255 * np.sqrt((crops[..., n] / self.whites[frame]).clip(0, 1))).astype(np.uint8)
                image = QImage(grey.tobytes(), across, rows, across, QImage.Format.Format_Grayscale8)
                self._images[frame] = image.copy()
        self.fit(*self._room)

    def fit(self, width: int, height: int) -> None:
        """Lay the columns out in bands, for a view of that size."""
        self._room, self.places, self._headings = (width, height), {}, []
        depth = max((len(column.frames) for column in self._columns), default=0)
        for size in SIZES:
            per_band, band = max(width // size, 1), HEADING + depth * size
            if (needed := -(-len(self._columns) // per_band) * band) <= height:
                break
        inner = size - GAP
        shape = round(inner * min(self._aspect, 1)), round(inner / max(self._aspect, 1))
        for number, column in enumerate(self._columns):
            x, y = number % per_band * size, number // per_band * band
            self._headings.append((QRect(x, y, size, HEADING), column.heading))
            self.places |= {
                frame: QRect(x, y + HEADING + n * size, *shape) for n, frame in enumerate(column.frames)
            }
        self.setMinimumHeight(needed)
        self.update()

    def paintEvent(self, event: Any) -> None:
        with QPainter(self) as painter:
            (font := painter.font()).setPixelSize(HEADING - 3)
            painter.setFont(font)
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            for place, heading in self._headings:
                painter.drawText(place, Qt.AlignmentFlag.AlignCenter, heading)
            for frame, place in self.places.items():
                painter.drawImage(place, self._images[frame])
                if frame in self.rejected:
                    painter.setPen(QPen(QColor(RED), 2))
                    painter.drawRect(place.adjusted(1, 1, -1, -1))
                    cross = QRect(place.topLeft() + QPoint(4, 4), place.topLeft() + QPoint(11, 11))
                    painter.drawLine(cross.topLeft(), cross.bottomRight())
                    painter.drawLine(cross.topRight(), cross.bottomLeft())
            if self.selected in self.places:
                painter.setPen(QPen(QColor(MARKER), 2))
                painter.drawRect(self.places[self.selected].adjusted(-1, -1, 1, 1))

    def mousePressEvent(self, event: Any) -> None:
        for frame, place in self.places.items():
            if place.contains(event.pos()):
                self.chosen.emit(frame)

    def keyPressEvent(self, event: Any) -> None:
        """The arrows go through the frames in the grid's order."""
        steps = {Qt.Key.Key_Up: -1, Qt.Key.Key_Left: -1, Qt.Key.Key_Down: 1, Qt.Key.Key_Right: 1}
        if event.key() in steps and self.selected in (frames := list(self.places)):
            self.chosen.emit(frames[(frames.index(self.selected) + steps[event.key()]) % len(frames)])
        else:
            super().keyPressEvent(event)
