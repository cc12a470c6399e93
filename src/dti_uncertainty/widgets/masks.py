"""The row of buttons that gives a mask: painted, loaded, or all the tissue."""

from pathlib import Path

from qtpy.QtWidgets import QWidget

from ..core.errors import MaskHeaderError
from ..study.marks import Marks, gather_marks
from ..tensor.foreground import as_labels
from ..viewer.session import Session
from .jobs import Worker
from .parts import Message, button, choose_file, column, row


class MaskRow(QWidget):
    def __init__(self, session: Session, what: str = "mask", offer_tissue: bool = True) -> None:
        super().__init__()
        self.session, self.message, self.worker, self._path = session, Message(), Worker(self), Path()
        self.paint = button(
            f"Paint {what}", "Take up the brush. Each label number is a region of its own.", self._paint
        )
        self.by_index = button(
            "Take it voxel for voxel",
            "Ignore the position in the mask's header.",
            lambda: self.load(self._path, True),
        )
        buttons = [
            self.paint,
            button(
                f"Load {what}…",
                "A NIfTI or NRRD mask or label map. Dropping it on the canvas works too.",
                self._choose,
            ),
        ]
        if offer_tissue:
            buttons.append(
                button("All tissue", "Use every voxel that is clearly above the noise.", self._use_tissue)
            )
        self.buttons = row(*buttons)
        column(self.buttons, self.message, self.by_index, inside=self)
        self.by_index.hide()
        self.worker.failed.connect(self._refuse)

    def _paint(self) -> None:
        if self.session.marking:
            self.session.marking.begin("mask")

    def _choose(self) -> None:
        if path := choose_file(
            self, "Load a mask", "Masks (*.nii *.nii.gz *.nrrd *.nhdr)", self.session.folder
        ):
            self.load(path)

    def load(self, path: Path, by_index: bool = False) -> None:
        if scan := self.session.scan:
            self._path = path
            self.worker.start(lambda control: gather_marks(scan, path, mask_by_index=by_index), self._take)

    def _use_tissue(self) -> None:
        if scan := self.session.scan:
            self.worker.start(lambda control: Marks(as_labels(scan, None)), self._take)

    def _take(self, marks: Marks) -> None:
        self.clear()
        if self.session.marking:
            self.session.marking.restore(marks)

    def _refuse(self, error: Exception) -> None:
        self.offer(self._path, error)

    def offer(self, path: Path, error: Exception) -> None:
        """Show why a mask was refused, with the way out if there is one."""
        self._path = path
        self.message.say(error=str(error).replace("with --mask-by-index", "with the button below"))
        self.by_index.setVisible(isinstance(error, MaskHeaderError))

    def clear(self) -> None:
        self.message.say()
        self.by_index.hide()
