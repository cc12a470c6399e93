"""The row that gives a mask: a layer of the user's, new paint, a file, or all the tissue."""

from functools import partial
from pathlib import Path

from qtpy.QtWidgets import QWidget

from ..core.errors import MaskHeaderError
from ..io.names import stem
from ..study.marks import Marks, gather_marks
from ..tensor.foreground import as_labels
from ..viewer.session import Session
from ..viewer.tags import Role
from .controls.layer_chooser import LayerChooser
from .controls.parts import Message, button, choose_file, column, row
from .running.jobs import Worker


class MaskRow(QWidget):
    def __init__(self, session: Session, what: str = "mask", offer_tissue: bool = True) -> None:
        super().__init__()
        self.session, self.message, self.worker, self._path = session, Message(), Worker(self), Path()
        self.paint = button(
            f"Paint {what}", "Take up the brush. Each label number is a region of its own.", self._paint
        )
        buttons = [
            self.paint,
            button("Load…", "A NIfTI or NRRD label map. Dropping it on the canvas works too.", self._choose),
        ]
        if offer_tissue:
            buttons.append(
                button("All tissue", "Use every voxel that is clearly above the noise.", self._use_tissue)
            )
        self.chooser = LayerChooser(session, Role.MASK, what, *buttons)
        self.by_index = button(
            "Take it voxel for voxel",
            "Ignore the position in the mask's header.",
            lambda: self.load(self._path, True),
        )
        self.question = Message()
        self.accept = button("Use it", "Your paint stays, in a hidden layer.", partial(self._answer, True))
        self.decline = button(
            "Keep my paint", "The other mask stays, in a hidden layer.", partial(self._answer, False)
        )
        self._proposal = column(self.question, row(self.accept, self.decline))
        column(self.chooser, self._proposal, self.message, self.by_index, inside=self)
        self.worker.failed.connect(self._refuse)
        session.mark_layers_changed.connect(self._ask)
        session.scan_changed.connect(self.clear)
        self.clear()

    def _paint(self) -> None:
        if self.session.mark_layers:
            self.session.mark_layers.begin(Role.MASK)

    def _choose(self) -> None:
        if path := choose_file(
            self, "Load a mask", "Masks (*.nii *.nii.gz *.nrrd *.nhdr)", self.session.folder
        ):
            self.load(path)

    def load(self, path: Path, by_index: bool = False) -> None:
        if scan := self.session.scan:
            self._path = path
            self.worker.start(
                lambda control: gather_marks(scan, path, mask_by_index=by_index),
                partial(self._take, stem(path)),
            )

    def _use_tissue(self) -> None:
        if scan := self.session.scan:
            self.worker.start(lambda control: Marks(as_labels(scan, None)), partial(self._take, "all tissue"))

    def _take(self, name: str, marks: Marks) -> None:
        self.clear()
        if self.session.mark_layers:
            self.session.mark_layers.propose_mask(marks, name)

    def _ask(self) -> None:
        proposed = self.session.mark_layers.proposed if self.session.mark_layers else None
        self.question.say(
            warning="" if proposed is None else f"Use {proposed.name!r} in place of your paint?"
        )
        self._proposal.setVisible(proposed is not None)

    def _answer(self, accept: bool) -> None:
        if self.session.mark_layers:
            self.session.mark_layers.answer_proposal(accept)

    def _refuse(self, error: Exception) -> None:
        self.offer(self._path, error)

    def offer(self, path: Path, error: Exception) -> None:
        """Show why a mask was refused, with the way out if there is one."""
        self._path = path
        self.message.say(error=str(error).replace("with --mask-by-index", "with the button below"))
        self.by_index.setVisible(isinstance(error, MaskHeaderError))

    def clear(self) -> None:
        self.worker.cancel()
        self.message.say()
        self.by_index.hide()
        self._ask()
