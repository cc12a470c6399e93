"""The layout of `--help`: a command's few main options first, and the others under headings."""

from collections.abc import Iterable, Mapping

import click

COMMANDS = {
    "Start here": "view demo info",
    "Hearts": "heart wall",
    "Error bars for a region or a point": "bootstrap points fit",
    "Whether a faster protocol gives the same ADC": "bias search confirm voxel",
    "Changes, groups and plans": "change compare batch plan",
    "Other commands": "rerun validate",
}
MAIN_OPTIONS = {  # besides --out, and any option that no heading below takes
    "fit": "mask",
    "points": "points method",
    "bootstrap": "mask structures",
    "wall": "at",
    "heart": "at mask angles",
    "bias": "mask structures direction reference tolerance",
    "search": "mask structures reference tolerance",
    "voxel": "at direction reference",
    "plan": "mask structures precision effect spread",
    "info": "series",
    "view": "series",
}
OPTIONS = {
    "The heart's wall": "at landmarks contours wall_labels keep_edges levels angles",
    "The mask and points": "mask structures mask_by_index points",
    "The protocols": "direction reference frame tolerance b_values directions averages snr reference_b_values "
    "reference_averages reference_snr prespecified",
    "Facts about the pilot scan": "pilot_averages averaging coils fibres",
    "The planned study": "precision effect spread power alpha",
    "Which frames are used": "align reject frames b_min b_max",
    "The method": "method estimator replicates draws sampler stock allow_denoised seed",
    "Reading the scan": "scan series bval bvec grad gradient_axes steam_rr",
    "Output and running": "overwrite title figures colour_ranges vtk threads scheduler",
}


def _write_sections(
    formatter: click.HelpFormatter,
    rows: Mapping[str, tuple[str, str]],
    sections: Iterable[tuple[str, Iterable[str]]],
) -> None:
    """Each row goes in the first section that names it."""
    left = dict(rows)
    for heading, names in sections:
        if chosen := [left.pop(name) for name in names if name in left]:
            with formatter.section(heading):
                formatter.write_dl(chosen)


def write_commands(formatter: click.HelpFormatter, commands: Mapping[str, click.Command]) -> None:
    """With whole first sentences, which click would cut short."""
    rows = {name: (name, command.get_short_help_str(limit=200)) for name, command in commands.items()}
    sections = [(heading, names.split()) for heading, names in COMMANDS.items()]
    sections[-1][1].extend(rows)
    _write_sections(formatter, rows, sections)


class Command(click.Command):
    def format_options(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        options = [one for one in self.get_params(context) if isinstance(one, click.Option)]
        rows = {str(one.name): record for one in options if (record := one.get_help_record(context))}
        sections = [(heading, names.split()) for heading, names in OPTIONS.items()]
        unlisted = [name for name in rows if not any(name in names for _, names in sections)]
        main = [*MAIN_OPTIONS.get(str(self.name), "").split(), *unlisted]
        _write_sections(formatter, rows, [("Main options", main), *sections])
