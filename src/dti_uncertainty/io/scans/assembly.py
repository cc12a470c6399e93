"""From series to a scan, by the rules that every format shares."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...core.errors import InputError
from ...core.notices import Notice, Rank, counted, ranked
from ...core.scan import Scan, Source
from ...core.scheme import UNKNOWNS, UNWEIGHTED_B, Scheme
from ..images.image import BYTES_PER_SAMPLE, check_memory, check_size
from .gains import match_gains
from .layout import Layout, lay_out
from .magnitudes import read_samples
from .scanner_adc import read_scanner_adc
from .series import Series
from .sidecars import denoisers, read_sidecar, scanner_of
from .stations import by_station, composed

GREATEST_B = 1e6  # s/mm²; a table that goes above is in s/m²
LEAST_B = 15.0  # s/mm²; a table that stays below is in ms/µm²


class Tables(NamedTuple):
    """As in `Scan`, with a row for each slice."""

    bvals: np.ndarray
    bvecs: np.ndarray
    usable: np.ndarray
    notices: tuple[Notice, ...]

    def scheme(self, k: int) -> Scheme:
        return Scheme(self.bvals[k, self.usable[k]], self.bvecs[k, self.usable[k]])


def tidy(bvals: np.ndarray, bvecs: np.ndarray, present: np.ndarray) -> Tables:
    """Settle the unit of b, and what a weighted volume without a direction is."""
    notices = []
    if bvals.max() > GREATEST_B:
        bvals = bvals / 1e6
        notices.append(Notice("b-unit", Rank.NOTE, "The b-values were read as s/m² and converted to s/mm²."))
    elif 0 < bvals.max() < LEAST_B:
        bvals = bvals * 1e3
        notices.append(
            Notice("b-unit", Rank.NOTE, "The b-values were read as ms/µm² and converted to s/mm².")
        )

    weighted, directed = bvals > UNWEIGHTED_B, bvecs.any(axis=-1)
    if not (weighted & directed).any():  # a trace scan
        return Tables(bvals, bvecs, present, tuple(notices))
    lowest_shell = np.where(weighted & directed, bvals, np.inf).min(axis=1, keepdims=True)
    isotropic = weighted & ~directed & (bvals < 0.9 * lowest_shell)
    scanner_made = weighted & ~directed & ~isotropic
    for volumes, code, fate in (
        (isotropic, "isotropic", "taken as isotropically weighted"),
        (scanner_made, "scanner-made", "taken as scanner-made and left out"),
    ):
        if count := int(volumes.sum(axis=1).max()):
            values = ", ".join(f"{b:g}" for b in np.unique(bvals[volumes].round()))
            verb = "was" if count == 1 else "were"
            text = f"{counted(count, 'volume')} with b = {values} and no direction {verb} {fate}."
            notices.append(Notice(code, Rank.NOTE, text))
    return Tables(bvals, bvecs, present & ~scanner_made, tuple(notices))


def gather_tables(series: Sequence[Series], layout: Layout) -> Tables:
    shape = layout.shape[2:]
    bvals, bvecs, present = np.zeros(shape), np.zeros((*shape, 3)), np.zeros(shape, bool)
    for one, place in zip(series, layout.places, strict=True):
        bvals[place], bvecs[place], present[place] = one.gradients.bvals, one.gradients.bvecs, True
    # The rules go by the nominal b, which says what each volume was meant to be.
    tables = tidy(bvals, bvecs, present)
    for one, place in zip(series, layout.places, strict=True):
        if one.corrected is not None:
            tables.bvals[place] = one.corrected
    return tables


def _denoising(series: Sequence[Series]) -> str:
    methods = []
    for one in series:
        methods += denoisers(one.image.description, read_sidecar(one.files[0]) if one.files else {})
    return ", ".join(dict.fromkeys(methods))


def _station(series: Sequence[Series], source: Source | None, notices: Sequence[Notice]) -> Scan:
    layout, name = lay_out([one.image for one in series]), series[0].image.name
    check_size(name, layout.shape)
    check_memory(name, BYTES_PER_SAMPLE * math.prod(layout.shape))
    tables = gather_tables(series, layout)
    data, sample_notices = read_samples([one.image for one in series], layout)
    gain_notices = match_gains(data, layout, tables.bvals, tables.bvecs, tables.usable)
    notices = [
        *notices,
        *(notice for one in series for notice in (*one.image.notices, *one.gradients.notices)),
        *layout.notices,
        *tables.notices,
        *sample_notices,
        *gain_notices,
    ]
    if tables.usable.sum(axis=1).min() == UNKNOWNS and tables.scheme(0).direction_count >= UNKNOWNS - 1:
        text = "Seven volumes leave no residual, so the noise cannot be estimated from the fit."
        notices.append(Notice("no-residual", Rank.NOTE, text))
    x, y, z = map(float, layout.voxel_size)
    scan = Scan(
        data=data,
        affine=layout.affine,
        voxel_size=(x, y, z),
        bvals=tables.bvals,
        bvecs=tables.bvecs,
        usable=tables.usable,
        notices=ranked(notices),
        source=source,
        denoising=_denoising(series),
        scanner=scanner_of([read_sidecar(one.files[0]) if one.files else {} for one in series]),
    )
    try:
        scan.check()
    except InputError as error:
        # What was left out or converted may be the very cause.
        raise InputError(" ".join([str(error), *tables.notices])) from None
    return replace(scan, scanner_adc=read_scanner_adc(series, layout, scan))


def assemble(series: Sequence[Series], source: Source | None = None, notices: Sequence[Notice] = ()) -> Scan:
    stations = [_station(own, source, notices) for own in by_station(series)]
    return composed(stations) if len(stations) > 1 else stations[0]
