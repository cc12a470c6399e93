"""The Load dock widget: open a scan, see what it holds, and settle what the reader could not."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from napari.components import ViewerModel
from napari.layers import Layer
from qtpy.QtWidgets import QComboBox, QFileDialog, QSizePolicy, QSpinBox, QWidget

from ..analyses.fit import KIND
from ..core.blocks import Control
from ..core.errors import (
    InputError,
    MaskHeaderError,
    MissingGradientsError,
    SeveralSeriesError,
    SteamRRError,
    UncorrectedSteamError,
)
from ..core.notices import Notice, Rank
from ..core.scan import Scan
from ..io.dicom.steam import LONGEST_RR, SHORTEST_RR
from ..io.masks.structures import contour_file
from ..io.scans.choices import EVERY_SERIES
from ..study.analysis import Analysis
from ..study.description import describe_scan
from ..study.marks import Marks
from ..study.running import run
from ..viewer import hooks, warm_up
from ..viewer.drafts import Draft, Drafts
from ..viewer.images import ImageFile, read_image_file
from ..viewer.offers import offers_of
from ..viewer.studies import is_study
from ..viewer.styles import mean_image
from .controls.map_chooser import MapChooser
from .controls.parts import Message, button, choose_file, column, row
from .controls.progress import Progress
from .controls.status import in_the_forms_words
from .dock import Dock
from .earlier import EarlierWork
from .masks import MaskRow
from .review.tabs import StudyTabs
from .running.jobs import Worker
from .tasks import TaskButtons

INVITATION = (
    "Open a scan, a saved analysis or a study, or drop it on the canvas. To try things out, open a sample."
)
MOTION = Notice(
    "motion",
    Rank.NOTE,
    "Some frames show motion or lost signal, which biases the maps here. The analysis of a heart corrects "
    "that by itself, and the others offer to.",
)
USUAL_RR = 1000  # ms
ASK_RR = (
    "Is this a gated STEAM scan? Its header only hints at that. If it is, its b-values depend on the heart rate: give "
    "the RR interval that the protocol assumed, which is often 1000 ms. A spin echo needs no correction."
)
ASK_FOR_DICOM = (
    "This may be a gated STEAM scan whose b-values are not corrected for heart rate. If it is, its MD would be "
    "wrong: open its DICOM folder instead."
)
QUESTIONS: dict[type, str] = {
    SteamRRError: ASK_RR,
    UncorrectedSteamError: ASK_FOR_DICOM,
    SeveralSeriesError: "The folder holds several diffusion scans. Choose one.",
}
SCAN_FIRST = "Now open the scan that these contours belong to."


class LoadWidget(Dock):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self.reader, self.fitter, self.maps = Worker(self), Worker(self), MapChooser(self.session, KIND.name)
        self.message, self.summary, self.earlier, self.mask_row = (
            Message(),
            Message(),
            EarlierWork(self.session),
            MaskRow(self.session),
        )
        self.mask_notices, self.tasks = Message(), TaskButtons(self.session)
        self._paths: tuple[Path, ...] = ()
        self._answers: dict[str, Any] = {}  # to the reader's questions about those paths
        self._folders: tuple[Path, ...] = ()  # whose scans are on offer
        self._waiting_contours: Path | None = None
        self._image: tuple[ImageFile, Layer] | None = None  # the last that could be an image or a mask
        self.series = QComboBox()
        self.series.setToolTip("The folder's diffusion scans: their series, b-values and size.")
        self.series.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.series.setPlaceholderText("Choose a scan…")
        self.series.activated.connect(self._open_series)
        self.steam_rr = QSpinBox()
        self.steam_rr.setToolTip("The RR interval that the protocol's b-values assume. It is often 1000 ms.")
        self.steam_rr.setRange(int(SHORTEST_RR), int(LONGEST_RR))
        self.steam_rr.setSuffix(" ms")
        self.steam_rr.setValue(USUAL_RR)
        self.steam_open = button(
            "STEAM, assuming", "Correct each image's b-value for its heartbeat.", self._open_steam
        )
        self.not_steam = button(
            "Not STEAM", "Keep the b-values as they are.", partial(self._answer, steam_rr=0)
        )
        self._steam = row(self.steam_open, self.steam_rr)
        self.steam_row = row(self.not_steam, self._steam)
        self.overrule = button(
            "", "The file holds whole numbers, which may be labels or intensities.", self._overrule
        )
        self.gradients = button(
            "Choose the gradient files…",
            "FSL's .bval and .bvec, or an MRtrix .b table.",
            self._choose_gradients,
        )
        openers = row(
            button(
                "Open file…",
                "A diffusion scan, an anatomical image, a mask, contours, a study's sheet, or a saved analysis.json.",
                self._choose_file,
            ),
            button(
                "Open folder…", "A DICOM or BIDS folder, a saved analysis, or a study.", self._choose_folder
            ),
        )
        self.samples = {
            name: button(
                f"{name.title()} sample",
                f"A synthetic {name} scan with its mask.",
                partial(self._open_sample, name),
            )
            for name in hooks.SAMPLES
        }
        opening = openers, row(*self.samples.values()), Progress(self.reader), self.message
        questions = self.series, self.gradients, self.steam_row, self.overrule, self.earlier
        contents = (
            self.tasks,
            self.summary,
            Progress(self.fitter),
            self.maps,
            self.mask_row,
            self.mask_notices,
        )
        scan_view = column(*opening, *questions, *contents, filler := QWidget(), stretch=filler)
        self.study = StudyTabs(self, scan_view, partial(self.open, series=()))
        self.study.tabBarClicked.connect(self._on_tab)
        self.setWidget(self.study)
        self.reader.failed.connect(self._refuse)
        self.fitter.failed.connect(self._refuse)
        self.session.scan_changed.connect(self._on_scan)
        self.session.marks_changed.connect(self._on_marks)
        self.session.load_refused.connect(self._on_dropped)
        self.session.contours_dropped.connect(self._open_contours)
        self.session.image_opened.connect(self._on_image)
        self.session.analysis_opened.connect(self._on_opened)
        self.closed.connect(self._shut_down)
        self._on_scan()

    def _shut_down(self) -> None:
        self.reader.cancel()
        self.fitter.cancel()

    def _choose_file(self) -> None:
        patterns = "Inputs (*.nii *.nii.gz *.nrrd *.nhdr *.mgz *.dcm *.ima *.par *.PAR analysis.json *.csv *.xlsx);;All files (*)"
        names, _ = QFileDialog.getOpenFileNames(self, "Open a scan", str(self.session.folder or ""), patterns)
        if names:
            self.open(*map(Path, names))

    def _choose_folder(self) -> None:
        if name := QFileDialog.getExistingDirectory(self, "Open a folder", str(self.session.folder or "")):
            self.open(Path(name))

    def _open_series(self) -> None:
        """What was said of one series, such as that it is STEAM, need not hold for another."""
        self.open(*self._folders, series=self.series.currentData())

    def _offer_series(self, folders: tuple[Path, ...], scans: Mapping[str, str], current: str = "") -> None:
        self._folders = folders
        self.series.clear()
        for name, description in scans.items():
            self.series.addItem(f"{name}: {description}", name)
        self.series.addItem("All of them, as one scan", EVERY_SERIES)
        if view := self.series.view():
            view.setMinimumWidth(view.sizeHintForColumn(0))
        self.series.setCurrentIndex(self.series.findData(current))
        self.series.setVisible(len(scans) > 1)

    def _open_contours(self, path: Path) -> None:
        """Those that come before their scan wait for it."""
        self.study.setCurrentIndex(0)
        self.bring_forward()
        self._waiting_contours = path if self.session.scan is None or self.reader.job else None
        if self._waiting_contours is None:
            self.mask_row.load(path)
        elif self.series.isHidden() and not self.reader.job:
            self.message.say(SCAN_FIRST)

    def _on_image(self, file: ImageFile, layer: Layer) -> None:
        self._image = file, layer
        self.overrule.setText(
            f"Use {file.name} as a mask" if file.names is None else f"Show {file.name} as an image"
        )
        self.overrule.setVisible(file.is_whole)

    def _overrule(self) -> None:
        if self._image is None:
            return
        file, layer = self._image

        def replace_layer(other: ImageFile) -> None:
            if self.session.mark_layers:
                self.session.mark_layers.withdraw(layer)
            self._show_images([other])

        self.reader.start(lambda control: read_image_file(file.path, file.names is None), replace_layer)

    def _open_steam(self) -> None:
        self._answer(steam_rr=self.steam_rr.value())

    def _answer(self, **options: Any) -> None:
        """Try again. One scan may raise several questions in turn."""
        self.open(*self._paths, **self._answers | options)

    def _choose_gradients(self) -> None:
        """A trace scan has no directions, so they are asked for only if the b-values alone will not do."""
        if bval := self._answers.get("bval"):
            if bvec := choose_file(self, "The directions", "Directions (*bvec* *.txt)", bval.parent):
                self._answer(bvec=bvec)
        elif table := choose_file(
            self, "The b-values, or an MRtrix table", "Gradients (*bval* *.b *.txt)", self._paths[0].parent
        ):
            self._answer(**{"grad" if table.suffix.lower() == ".b" else "bval": table})

    def _open_sample(self, name: str) -> None:
        for content in hooks.sample_layers(name):
            self.session.viewer.layers.append(Layer.create(*content))

    def open(self, *paths: Path, **options: Any) -> None:
        """A scan, with `load_scan`'s options, a saved analysis, a study, or 3-D images."""
        self._paths, self._answers, shown = paths, options, self.session.scan
        self._refuse(None)
        if hooks.is_saved_analysis(paths[0]):
            self.reader.start(lambda control: hooks.open_beside(paths[0], shown), self.session.open_analysis)
        elif not options and len(paths) == 1 and is_study(paths[0]):
            self.study.open(paths[0])
        elif contour_file(paths[0]):
            self._open_contours(paths[0])
        elif not options and all(map(hooks.is_image_file, paths)):
            self.reader.start(lambda control: list(map(read_image_file, paths)), self._show_images)
        else:
            self.reader.start(lambda control: _read(paths, options), self._show_read)

    def _show_read(self, found: Scan | ImageFile) -> None:
        if isinstance(found, Scan):
            self.session.open_scan(found)
        else:
            self._show_images([found])

    def _show_images(self, files: list[ImageFile]) -> None:
        for file in files:
            try:
                self.session.open_image_file(file)
            except InputError as error:
                self._on_dropped((file.path,), error)

    def _on_dropped(self, paths: tuple[Path, ...], error: Exception) -> None:
        self._paths, self._answers = paths, {}
        self.study.setCurrentIndex(0)
        self.bring_forward()
        if isinstance(error, MaskHeaderError):
            self.mask_row.offer(paths[0], error)
        else:
            self._refuse(error)

    def _refuse(self, error: Exception | None) -> None:
        """Show a refusal, with the control that settles it."""
        if error is None:
            self.message.say("" if self.session.scan else INVITATION)
        elif type(error) in QUESTIONS:
            self.message.say(warning=QUESTIONS[type(error)])
        else:
            is_asked = isinstance(error, MissingGradientsError)  # only then is there a button
            self.message.say(error=in_the_forms_words(str(error)) if is_asked else str(error))
        self.overrule.hide()
        self.steam_row.setVisible(isinstance(error, SteamRRError))
        self._steam.setVisible(not isinstance(error, UncorrectedSteamError))
        self.gradients.setVisible(isinstance(error, MissingGradientsError))
        self.gradients.setText(
            "Choose the directions…" if "bval" in self._answers else "Choose the gradient files…"
        )
        if isinstance(error, SeveralSeriesError):
            self._offer_series(self._paths, dict(zip(error.choices, error.descriptions, strict=True)))

    def _on_opened(self, analysis: Analysis) -> None:
        if analysis.definition is KIND:
            self._on_scan()
            self.session.add_layers(analysis)

    def _on_marks(self) -> None:
        self.mask_notices.say(notices=self.session.marks.notices)

    def _on_tab(self, index: int) -> None:
        """A study's scans are fitted only for those who ask."""
        if index == 0 and not self.summary.plain:
            self._on_scan()

    def _on_scan(self) -> None:
        self._on_marks()
        scan, drafts = self.session.scan, self.session.drafts
        self._refuse(None)
        self.earlier.offer()
        self.tasks.refresh()
        self.maps.offer([])
        self.mask_row.setVisible(scan is not None)
        self._image = None
        if scan and scan.source:
            self._offer_series(scan.source.paths, scan.folder_scans, ",".join(scan.source.series))
        else:
            self._offer_series((), {})
        if scan and self._waiting_contours:
            self.mask_row.load(self._waiting_contours)
            self._waiting_contours = None
        if scan is None or drafts is None or self.study.is_turning():
            self.fitter.cancel()
            self.summary.say()
            return
        self.summary.say(
            _name_and_folder(scan),
            "Fitting each voxel. On first use this also compiles, which takes a moment.",
            notices=scan.notices,
        )
        self.fitter.start(
            partial(
                _survey,
                scan,
                drafts,
                opened.analysis if (opened := self.session.runs.get(KIND.name)) else None,
            ),
            self._show,
        )
        if any(notice.rank < Rank.ROUTINE for notice in scan.notices):
            self.bring_forward()

    def _show(self, found: "_Survey") -> None:
        fit, facts, draft = found
        self.summary.say(
            _name_and_folder(fit.scan),
            *(f"{name}: {fact}" for name, fact in facts.items()),
            notices=(*fit.scan.notices, *(MOTION for notice in fit.notices if notice.code == MOTION.code)),
        )
        is_offered = self.earlier.offer(draft, self.session.closed_scans.find(fit.scan))
        if is_offered and not self.session.runs:  # an analysis that was opened stays in front
            self.bring_forward()
        self.maps.offer(offers_of(fit))


def _read(paths: tuple[Path, ...], options: dict[str, Any]) -> Scan | ImageFile:
    if isinstance(found := hooks.load_scan_or_image(*paths, **options), Scan):
        mean_image(found)
    return found


def _name_and_folder(scan: Scan) -> str:
    """So many scans are called dwi."""
    return f"{scan.name}, in {scan.source.paths[0].absolute().parent.name}" if scan.source else scan.name


class _Survey(NamedTuple):
    fit: Analysis
    facts: dict[str, str]
    draft: Draft | None


def _survey(scan: Scan, drafts: Drafts, opened: Analysis | None, control: Control) -> _Survey:
    draft = drafts.latest()
    warm_up.wait_for(KIND.name, control)
    return _Survey(opened or run(KIND, scan, Marks(), control=control), describe_scan(scan), draft)
