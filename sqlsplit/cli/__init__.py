"""The command line."""

import gc
from typing import Any

import click

from sqlsplit.backends.temporary import cleaning_up_on_sigterm
from sqlsplit.cli import learning, using
from sqlsplit.cli.printing import write_for_programs
from sqlsplit.errors import SqlsplitError
from sqlsplit.views.console import printable


class _Commands(click.Group):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        # Building SQL makes many small objects, and each garbage collection would also walk every imported module.
        # Collecting less often saves 5 to 10% of a small fit. Only the command line does it, as the process is ours.
        gc.freeze()
        gc.set_threshold(100_000)
        return super().__call__(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> object:
        try:
            with cleaning_up_on_sigterm():
                return super().invoke(ctx)
        except SqlsplitError as error:
            raise click.ClickException(printable(str(error))) from error
        except BrokenPipeError:  # A reader such as `head` has had enough, and click ends quietly.
            raise
        except OSError as error:
            raise click.ClickException(printable(f"Cannot finish: {error}.")) from error

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="sqlsplit")
def main() -> None:
    """Decision trees that learn where the data lives.

    A SOURCE is a Parquet, CSV, JSON Lines or xlsx file, a glob or folder of them, or with --db a table.
    """
    if click.get_current_context().invoked_subcommand in ("predict", "export", "macros"):
        write_for_programs()


for command in (
    learning.rank,
    learning.explain,
    learning.fit,
    learning.tune,
    using.predict,
    using.evaluate,
    using.show,
    using.export,
    using.macros,
):
    command.short_help = (command.help or "").partition("\n")[0]  # Click would cut it to one line of the screen.
    main.add_command(command)
