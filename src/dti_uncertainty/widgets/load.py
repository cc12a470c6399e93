"""The Load dock widget: open a scan, see what it holds, and settle what the reader could not."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from napari.components import ViewerModel
from napari.layers import Layer
from qtpy.QtWidgets import QComboBox, QFileDialog, QWidget

from ..analyses import KINDS
from ..core.blocks import Control
from ..core.errors import MaskHeaderError, MissingGradientsError, SeveralSeriesError
from ..core.scan import Scan
from ..io.load import load_scan
from ..study.analysis import Analysis
from ..study.description import describe_scan
from ..study.marks import Marks
from ..study.running import run
from ..viewer import hooks, warm_up
from ..viewer.drafts import Draft, Drafts
from ..viewer.layers import is_usual, layers_of
from ..viewer.session import Session
from ..viewer.styles import LayerData, scan_layers
from .earlier import EarlierWork
from .jobs import Worker
from .legend import Legend
from .masks import MaskRow
from .parts import Dock, Message, button, choose_file, column, row
from .progress import Progress

INVITATION = "Open a scan or a saved analysis, or drop it on the canvas. To try things out, open a sample."


class LoadWidget(Dock):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__()
        self.session, self.reader, self.fitter = Session.of(napari_viewer), Worker(self), Worker(self)
        self.message, self.summary, self.earlier, self.mask_row = (
            Message(),
            Message(),
            EarlierWork(self.session),
            MaskRow(self.session),
        )
        self._paths: tuple[Path, ...] = ()
        self.series = QComboBox()
        self.series.setToolTip("The folder's diffusion series.")
        self.series_row = row(
            self.series, button("Open series", "Read the chosen series.", self._open_series)
        )
        self.gradients = button(
            "Choose the gradient files…",
            "FSL's .bval and .bvec, or an MRtrix .b table.",
            self._choose_gradients,
        )
        openers = row(
            button(
                "Open file…",
                "A NIfTI or NRRD scan, a DICOM file, or a saved analysis.json.",
                self._choose_file,
            ),
            button("Open folder…", "A DICOM or BIDS folder, or a saved analysis.", self._choose_folder),
        )
        self.samples = {
            name: button(
                f"{name.title()} sample",
                f"A synthetic {name} scan with its mask.",
                partial(self._open_sample, name),
            )
            for name in ("heart", "body")
        }
        parts = (
            openers,
            row(*self.samples.values()),
            Progress(self.reader),
            self.message,
            self.series_row,
            self.gradients,
        )
        parts += self.earlier, self.summary, Progress(self.fitter), self.mask_row  # type: ignore[assignment]
        self.setWidget(column(*parts, filler := QWidget(), stretch=filler))
        self.reader.failed.connect(self._refuse)
        self.fitter.failed.connect(self._refuse)
        self.session.scan_changed.connect(self._on_scan)
        self.session.load_refused.connect(self._on_dropped)
        self.session.analysis_opened.connect(self._on_opened)
        self.closed.connect(self._shut_down)
        self._on_scan()
        Legend.add_to(self.session)
        warm_up.start()

    def _shut_down(self) -> None:
        self.session.scan_changed.disconnect(self._on_scan)
        self.session.load_refused.disconnect(self._on_dropped)
        self.session.analysis_opened.disconnect(self._on_opened)
        self.reader.cancel()
        self.fitter.cancel()

    def _choose_file(self) -> None:
        patterns = (
            "Scans and analyses (*.nii *.nii.gz *.nrrd *.nhdr *.dcm *.ima analysis.json);;All files (*)"
        )
        names, _ = QFileDialog.getOpenFileNames(self, "Open a scan", str(self.session.folder or ""), patterns)
        if names:
            self.open(*map(Path, names))

    def _choose_folder(self) -> None:
        if name := QFileDialog.getExistingDirectory(self, "Open a folder", str(self.session.folder or "")):
            self.open(Path(name))

    def _open_series(self) -> None:
        self.open(*self._paths, series=(self.series.currentData(),))

    def _choose_gradients(self) -> None:
        first = choose_file(
            self, "The b-values, or an MRtrix table", "Gradients (*bval* *.b *.txt)", self._paths[0].parent
        )
        if first and first.suffix.lower() == ".b":
            self.open(*self._paths, grad=first)
        elif first and (
            second := choose_file(self, "The directions", "Directions (*bvec* *.txt)", first.parent)
        ):
            self.open(*self._paths, bval=first, bvec=second)

    def _open_sample(self, name: str) -> None:
        for content in getattr(hooks, f"{name}_sample")():
            self.session.viewer.layers.append(Layer.create(*content))

    def open(self, *paths: Path, **options: Any) -> None:
        """A scan, with `load_scan`'s options, or a saved analysis."""
        self._paths, shown = paths, self.session.scan
        self._refuse(None)
        if hooks.is_saved_analysis(paths[0]):
            self.reader.start(lambda control: hooks.open_beside(paths[0], shown), self.session.open_analysis)
        else:
            self.reader.start(
                lambda control: (scan := load_scan(*paths, **options), scan_layers(scan)),
                lambda read: self.session.open_scan(*read),
            )

    def _on_dropped(self, paths: tuple[Path, ...], error: Exception) -> None:
        self._paths = paths
        self.bring_forward()
        if isinstance(error, MaskHeaderError):
            self.mask_row.offer(paths[0], error)
        else:
            self._refuse(error)

    def _refuse(self, error: Exception | None) -> None:
        """Show a refusal, with the control that settles it."""
        self.message.say(INVITATION * (self.session.scan is None and error is None), error=str(error or ""))
        self.gradients.setVisible(isinstance(error, MissingGradientsError))
        self.series_row.setVisible(isinstance(error, SeveralSeriesError))
        self.series.clear()
        if isinstance(error, SeveralSeriesError):
            for choice in error.choices:
                self.series.addItem(choice, choice)
            self.series.addItem("all of them, as one scan", "all")

    def _on_opened(self, analysis: Analysis) -> None:
        if analysis.kind == "fit":
            self._on_scan()

    def _on_scan(self) -> None:
        scan, drafts = self.session.scan, self.session.drafts
        self._refuse(None)
        self.earlier.offer()
        self.mask_row.clear()
        self.mask_row.setVisible(scan is not None)
        if scan is None or drafts is None:
            self.fitter.cancel()
            self.summary.say()
            return
        self.summary.say(
            _name_and_folder(scan),
            "Fitting tensors. On first use this also compiles, which takes a moment.",
            notices=scan.notices,
        )
        self.fitter.start(
            partial(_survey, scan, drafts, kept.analysis if (kept := self.session.kept.get("fit")) else None),
            self._show,
        )
        if scan.notices:
            self.bring_forward()

    def _show(self, found: tuple[Analysis, dict[str, str], Draft | None, list[LayerData]]) -> Iterator[None]:
        fit, facts, draft, layers = found
        self.summary.say(
            _name_and_folder(fit.scan),
            *(f"{name}: {fact}" for name, fact in facts.items()),
            notices=(*fit.scan.notices, *(notice for notice in fit.notices if notice.code == "motion")),
        )
        if self.earlier.offer(draft, self.session.shelf.find(fit.scan)):
            self.bring_forward()
        for layer in reversed(layers):
            yield
            yield from self.session.results.place_in_steps("fit", layer)


def _name_and_folder(scan: Scan) -> str:
    """So many scans are called dwi."""
    return f"{scan.name}, in {scan.source.paths[0].absolute().parent.name}" if scan.source else scan.name


def _survey(
    scan: Scan, drafts: Drafts, opened: Analysis | None, control: Control
) -> tuple[Analysis, dict[str, str], Draft | None, list[LayerData]]:
    draft = drafts.latest()
    warm_up.wait_for("fit", control)
    fit = opened or run(KINDS["fit"], scan, Marks(), control=control)
    return (
        fit,
        describe_scan(scan),
        draft,
        [layer for layer in layers_of(fit, scan) if is_usual(fit.definition, layer)],
    )
