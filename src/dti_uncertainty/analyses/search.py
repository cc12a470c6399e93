"""The search for the best direction, and for the protocol of fewest images."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from ..core.blocks import Control
from ..core.errors import InputError
from ..core.notices import counted, listed
from ..core.result import Result
from ..core.scan import Scan
from ..protocols.settings import SearchSettings
from ..study.analysis import Analysis
from ..study.kind import Drawing, Input, Job, Kind, Sheet
from ..study.marks import Decisions, Mask, gather_marks
from ..study.parts import MODEL_REVISION
from .bias import (
    DECAY_METHODS,
    LIMITS,
    SEARCHED_METHODS,
    UNSEEN_REVISION,
    describe_protocol,
    given_facts,
    robust_methods,
)


def search_protocols(
    scan: Scan,
    mask: Mask,
    settings: SearchSettings | None = None,
    *,
    frames: Decisions | None = None,
    control: Control | None = None,
) -> Analysis:
    """Find the best single direction, and the protocol of fewest images that reads the reference's ADC.

    Parameters
    ----------
    scan
        The pilot scan, with enough directions for a tensor.
    mask
        The labels that the protocol must serve.
    settings, frames, control
        As for `fit_tensors`.

    Returns
    -------
    Analysis
        The tables `directions` and `protocols`, best first and in scanner RAS.

    Notes
    -----
    `worst_bias` is the largest |total bias| among the labels, in per cent of MD. The verdict allows for the search.

    Examples
    --------
    >>> folder = dti.sample_folder("body")
    >>> found = dti.search_protocols(dti.load_scan(folder / "dwi.nii.gz"), folder / "mask.nii.gz")
    >>> found.tables["directions"].verdict[0]
    'within'
    """
    from ..study.running import run

    return run(KIND, scan, gather_marks(scan, mask, frames=frames), settings, control)


def search_cohort(searches: Mapping[str, Analysis], control: Control | None = None) -> Analysis:
    """Find the direction and the protocol that serve every label of every subject.

    Parameters
    ----------
    searches
        Each subject's search by name, all with the same settings. Saved ones need no scan.
    control
        Threads and cancel.

    Returns
    -------
    Analysis
        With no scan, and with the tables `directions` and `protocols`, as for one subject.

    Examples
    --------
    >>> folder = dti.sample_folder("body")
    >>> found = dti.search_protocols(dti.load_scan(folder / "dwi.nii.gz"), folder / "mask.nii.gz")
    >>> dti.search_cohort({"first": found, "second": found}).tables["directions"].verdict[0]
    'within'
    """
    from ..protocols.protocol import typed_b_values
    from ..protocols.search import search_tables
    from ..protocols.search_records import labels_from, labels_table

    if not searches or any(search.definition is not KIND for search in searches.values()):
        raise InputError("Give one search for each subject.")
    first, *others = (search.settings for search in searches.values())
    shared = ("b_values", "averages", "snr", "tolerance")
    if differing := [
        name for name in shared if any(getattr(one, name) != getattr(first, name) for one in others)
    ]:
        raise InputError(f"The searches differ in {', '.join(differing)}. Run them with the same settings.")
    labels = [
        label for name, search in searches.items() for label in labels_from(search.tables["labels"], name)
    ]
    own, *rest = (typed_b_values(_b_values(search)) for search in searches.values())
    if any(len(one) != len(own) or not np.allclose(one, own, rtol=0.05, atol=5) for one in rest):
        raise InputError(
            "The pilots differ in their b-values. Give those of both protocols, and search again."
        )
    first = replace(first, b_values=_b_values(next(iter(searches.values()))))
    tables = search_tables(labels, first, control or Control()) | {"labels": labels_table(labels)}
    return Analysis(definition=KIND, revision=len(KIND.revisions), settings=first, tables=tables)


def with_tolerance(search: Analysis, tolerance: float) -> Analysis:
    """What a new search would give, as nothing but its verdicts and their order depends on the tolerance."""
    from ..protocols.search import judged

    tables = {name: judged(search.tables[name], tolerance) for name in ("directions", "protocols")}
    return replace(
        search, settings=replace(search.settings, tolerance=tolerance), tables=search.tables | tables
    )


def _run(job: Job[SearchSettings]) -> Result:
    from ..protocols.decay import measure_decays, require_residuals
    from ..protocols.protocol import reference_of, typed_protocol, with_b_values
    from ..protocols.search import Label, search_tables
    from ..protocols.search_records import labels_table
    from ..protocols.verdicts import obstacle_notices

    if not isinstance(job, Job):
        raise InputError("A cohort's search has no scan of its own. Repeat it from its subjects' searches.")
    settings, names = with_b_values(job.settings, job.scan), job.marks.label_names
    reference = reference_of(settings, job.scan.affine, job.marks.protocols)
    single = typed_protocol("searched", [(0, 0, 1)], settings.b_values, settings.averages, settings.snr)
    require_residuals(job.scan)
    decays = measure_decays(job.scan, job.labels, settings, reference, job.control)
    labels = [Label(names.get(n) or f"label {n}", measured, reference) for n, measured in decays.items()]
    tables = search_tables(labels, settings, job.control) | {"labels": labels_table(labels)}
    return Result(tables=tables, notices=obstacle_notices(decays, (reference, single)))


def _b_values(search: Analysis) -> str:
    """Those of the searched protocols, which the settings may leave to the pilot."""
    return str(search.tables["protocols"].b_values[0])


def wanted_facts(search: Analysis) -> list[str]:
    """What the user could tell, for the protocols that are undecided only because the pilot does not show it."""
    from ..protocols.verdicts import UNDECIDED, doubt_of_facts

    table = search.tables["protocols"]
    if "open_facts" not in table:
        return []
    doubted = table[(table.verdict == UNDECIDED) & (table.most_bias_if_known <= search.settings.tolerance)]
    return [
        "Undecided for {}: {}. {}".format(listed(rows.protocol), *doubt_of_facts(str(facts).split()))
        for facts, rows in doubted.groupby("open_facts")
    ]


def _conclusion(analysis: Analysis) -> list[str]:
    tables, tolerance = analysis.tables, analysis.settings.tolerance
    first, best = tables["protocols"].iloc[0], tables["directions"].iloc[0]
    if first.verdict != "within":
        protocol = (
            f"No protocol with these b-values can be shown to stay within ±{tolerance:g}% in every label."
        )
    elif first.images >= first.reference_images:
        protocol = (
            f"No protocol of fewer images than the reference's {first.reference_images} can be shown to read its ADC "
            f"within ±{tolerance:g}% in every label, and as precisely. The best is {first.protocol} "
            f"({first.directions} RAS), with {first.images} images."
        )
    else:
        precision = "and as precisely" if first.noise_ratio <= 1 else "but with more noise"
        protocol = (
            f"With {first.images} images in place of {first.reference_images}, {first.protocol} would read the "
            f"reference's ADC within ±{tolerance:g}% in every label, {precision}: {first.directions} RAS, with "
            f"{first.averages} averages at b = {first.b_values}."
        )
    direction = (
        f"With the averages as they were set ({analysis.settings.averages}), the best single direction is "
        f"{best.x:.3f},{best.y:.3f},{best.z:.3f} RAS. Its worst bias is {best.worst_bias:.1f}%, "
        f"in {best.worst_label}, and its verdict is {best.verdict}."
    )
    if best.verdict == "undecided" and best.most_bias > tolerance:
        direction += (
            f" Allowing for the search, that bias lies between {best.least_bias:.1f}% and {best.most_bias:.1f}%; "
            "a pilot with more images or SNR would narrow this."
        )
    return [protocol, *wanted_facts(analysis), direction, *given_facts(analysis.settings)]


def _drawings(analysis: Analysis) -> Iterator[Drawing]:
    from ..figures.protocols.directions import draw_directions

    caption = (
        "The worst label's bias for every single direction. Each direction stands for its opposite too, "
        "so half the sphere is shown, as seen from the feet."
    )
    table, tolerance = analysis.tables["directions"], analysis.settings.tolerance
    yield Drawing("directions", caption, partial(draw_directions, table=table, tolerance=tolerance))


def _sheets(analysis: Analysis) -> Iterator[Sheet]:
    from ..figures.protocols.tables import protocol_cells

    yield Sheet("Protocols, best first", protocol_cells(analysis.tables["protocols"]), "protocols")


def _printed(analysis: Analysis) -> list[str]:
    (sheet,) = _sheets(analysis)
    return [sheet.cells.to_string(index=False), *_conclusion(analysis)]


def _methods(analysis: Analysis) -> list[str]:
    from ..protocols.search import GRID
    from ..protocols.search_records import labels_from

    settings = analysis.settings
    reference = labels_from(analysis.tables["labels"][:1], "")[0].reference
    return [
        f"Protocols with b = {_b_values(analysis)} s/mm² and a relative SNR of {settings.snr:g} were compared with the "
        f"reference {describe_protocol(reference)}, in {counted(len(analysis.tables['labels']), 'label')}.",
        *robust_methods(settings),
        *DECAY_METHODS[: 2 + (analysis.revision > 0)],
        f"The worst label's bias was minimised over {GRID:,} directions, and then over one, two and three free ones.",
        "Each protocol was given the fewest averages with which a typical voxel's ADC was as precise as the reference's.",
        f"95% intervals were judged against a tolerance of ±{settings.tolerance:g}%.",
        SEARCHED_METHODS,
    ]


KIND = Kind(
    name="search",
    title="Protocol search",
    summary="Find the best direction, and the protocol of fewest images that reads the reference's ADC.",
    settings=SearchSettings,
    run=_run,
    inputs=(Input("mask", "The labels that the protocol must serve.", required=True),),
    table="protocols",
    printed=_printed,
    conclusion=_conclusion,
    drawings=_drawings,
    sheets=_sheets,
    definitions={
        "Worst bias": "The largest size of 100 × (reference ADC − candidate ADC) / MD among the labels, from "
        "anisotropy, the noise floor and the b-values together. In brackets: its 95% bounds, allowing for the search.",
        "Verdict": "Within, if the upper bound is inside the tolerance; beyond, if the lower is outside it; "
        "otherwise undecided.",
        "Noise": "The SD of a voxel's ADC ÷ the reference's, in the label where that is largest.",
    },
    caveat=LIMITS,
    methods=_methods,
    pooled=search_cohort,
    widget="ADC bias",
    is_quick=True,
    revisions=(
        MODEL_REVISION,
        UNSEEN_REVISION,
    ),
)
