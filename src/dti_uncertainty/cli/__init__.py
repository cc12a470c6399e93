"""The `dti-uncertainty` command. Each subcommand imports what it needs, so that `--help` is quick."""

import os
from typing import Any

import click

from .. import __version__
from ..core.errors import InputError
from .help import write_commands
from .spelling import spell_out_missing_signs


def _commands() -> dict[str, click.Command]:
    # The matrices here are tiny, and OpenBLAS's own threads would only fight ours for the cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # before numpy is first imported
    from ..analyses import KINDS
    from . import analyses, cohorts, folders, studies, viewing, voxel

    commands = [
        viewing.view,
        viewing.demo,
        analyses.info,
        *map(analyses.command_of, KINDS.values()),
        voxel.voxel,
    ]
    commands += [folders.compare, folders.rerun, cohorts.batch_command(), studies.validate]
    return {str(command.name): command for command in commands}


class _Commands(click.Group):
    def main(self, *arguments: Any, **options: Any) -> Any:
        spell_out_missing_signs()
        self.commands = _commands()
        return super().main(*arguments, **options)

    def invoke(self, context: click.Context) -> Any:
        """A refusal is one message, with no traceback."""
        try:
            return super().invoke(context)
        except InputError as error:
            raise click.ClickException(str(error)) from None
        except BrokenPipeError:
            raise
        except OSError as error:
            raise click.ClickException(f"{error}. Earlier results are unchanged.") from None
        except MemoryError:
            raise click.ClickException("The memory ran out. Use a smaller mask, or fewer threads.") from None

    def format_commands(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        write_commands(formatter, self.commands)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 110},
)
@click.version_option(__version__)
def main() -> None:
    """Error bars for diffusion tensor MRI. SCAN is a NIfTI or NRRD file, or a DICOM or BIDS folder."""
