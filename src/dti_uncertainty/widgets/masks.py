"""The row that gives a mask: a layer of the user's, new paint, a file, or all the tissue."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from napari.layers import Layer
from qtpy.QtWidgets import QWidget

from ..core.errors import MaskHeaderError, SeveralStructuresError
from ..core.notices import listed
from ..io.masks.matching import mask_of_structures
from ..io.masks.structures import Structures, contour_file, read_structures
from ..io.names import stem
from ..study.marks import Marks, gather_marks
from ..tensor.foreground import as_labels
from ..viewer.grid import go_to
from ..viewer.images import ImageFile
from ..viewer.session import Session
from ..viewer.tags import Role
from .controls.layer_chooser import LayerChooser
from .controls.parts import Message, button, choose_file, column, row
from .controls.status import in_the_forms_words
from .label_name import LabelName
from .running.jobs import Worker
from .structures import StructureList


class MaskRow(QWidget):
    def __init__(self, session: Session, what: str = "mask", offer_tissue: bool = True) -> None:
        super().__init__()
        self.session, self.message, self.worker, self._path = session, Message(), Worker(self), Path()
        self.paint = button(
            f"Paint {what}", "Take up the brush. Each label number is a region of its own.", self._paint
        )
        buttons = [
            self.paint,
            button(
                "Load…",
                "A label map, or DICOM contours (RTSTRUCT or SEG). Dropping it on the canvas works too.",
                self._choose,
            ),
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
        self.structures = StructureList()
        self._found: Structures | None = None
        self._layer: Layer | None = None  # that the ticked structures gave
        self.label_name = LabelName(session) if offer_tissue else None
        naming = filter(None, [self.label_name])
        column(
            self.chooser, *naming, self._proposal, self.message, self.structures, self.by_index, inside=self
        )
        self.structures.chosen.connect(self._use_structures)
        self.worker.failed.connect(self._refuse)
        session.mark_layers_changed.connect(self._ask)
        session.scan_changed.connect(self.clear)
        session.image_opened.connect(self._on_image)
        self.clear()

    def _paint(self) -> None:
        if self.session.mark_layers:
            self.session.mark_layers.begin(Role.MASK)

    def _choose(self) -> None:
        if path := choose_file(
            self, "Load a mask", "Masks (*.nii *.nii.gz *.nrrd *.nhdr *.mgz *.dcm)", self.session.folder
        ):
            self.load(path)

    def load(self, path: Path, by_index: bool = False) -> None:
        self._path = path
        if (scan := self.session.scan) and (file := contour_file(path)):
            self.clear()
            self.worker.start(lambda control: read_structures(file), self._offer_structures)
        elif scan:
            self.worker.start(
                lambda control: gather_marks(scan, path, mask_by_index=by_index),
                partial(self._take, stem(path)),
            )

    def _offer_structures(self, found: Structures) -> None:
        self._found = found
        self.structures.offer([one.name for one in found.each], ticked=True)
        self._place(())

    def _use_structures(self, names: list[str]) -> None:
        if names:
            self._place(names)
        elif self.session.mark_layers:
            self.worker.cancel()
            self.session.mark_layers.withdraw(self._layer)

    def _place(self, names: Sequence[str]) -> None:
        if (scan := self.session.scan) and (found := self._found):
            name = self._path.name
            self.worker.start(
                lambda control: gather_marks(scan, mask_of_structures(name, found, scan, names)),
                self._take_structures,
            )

    def _take_structures(self, marks: Marks) -> None:
        self.message.say()
        if (mark_layers := self.session.mark_layers) and marks.labels is not None:
            names = marks.label_names.values()
            mark_layers.withdraw(self._layer)
            self._layer = mark_layers.propose_mask(marks, listed(names) if len(names) < 3 else "structures")
            # The smallest is likely the lesion, and is on a few of many slices.
            present, counts = np.unique(marks.labels[marks.labels > 0], return_counts=True)
            slices = np.flatnonzero((marks.labels == present[counts.argmin()]).any(axis=(0, 1)))
            go_to(self.session.viewer, mark_layers.scan, int(slices[len(slices) // 2]))

    def _use_tissue(self) -> None:
        if scan := self.session.scan:
            self.worker.start(lambda control: Marks(as_labels(scan, None)), partial(self._take, "all tissue"))

    def _take(self, name: str, marks: Marks) -> None:
        self.clear()
        if self.session.mark_layers:
            self.session.mark_layers.propose_mask(marks, name)

    def _on_image(self, file: ImageFile) -> None:
        if file.names is not None:  # another mask takes the structures' place
            self.structures.offer(())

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
        if isinstance(error, SeveralStructuresError):
            self.message.say(warning="Tick the structures to measure.")
            self.structures.offer(error.choices)
        else:
            self.offer(self._path, error)

    def offer(self, path: Path, error: Exception) -> None:
        """Show why a mask was refused, with the way out if there is one."""
        self._path = path
        self.message.say(error=in_the_forms_words(str(error)))
        self.by_index.setVisible(isinstance(error, MaskHeaderError))

    def clear(self) -> None:
        self.worker.cancel()
        self.message.say()
        self.by_index.hide()
        self.structures.offer(())
        self._found = self._layer = None
        self._ask()
