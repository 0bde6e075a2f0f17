"""The `yaglom` command. Exit status: 0 fine, 1 something was found wrong, 2 bad input or usage."""

from typing import Any

import click

from yaglom.cli.analyze import analyze_command
from yaglom.cli.audit import audit_command
from yaglom.cli.conform import conform_command, vectors_command
from yaglom.cli.gas import gas_command
from yaglom.cli.simulate import simulate_command
from yaglom.cli.statements import check_command, statements_command
from yaglom.cli.tune import tune_command
from yaglom.models.errors import YaglomError
lazy from yaglom.models.display import printable


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except (YaglomError, MemoryError) as error:
            message = "there is not enough memory for this job" if isinstance(error, MemoryError) else error
            click.echo(f"error: {printable(message)}", err=True)
            raise click.exceptions.Exit(2) from None
        except click.UsageError as error:
            if (text := printable(error.message)) == error.message:
                raise
            raise click.UsageError(text, error.ctx) from None
        except KeyboardInterrupt:
            click.echo("interrupted", err=True)
            raise click.exceptions.Exit(130) from None


@click.group(
    cls=_Commands,
    commands=[
        analyze_command,
        audit_command,
        conform_command,
        gas_command,
        simulate_command,
        statements_command,
        check_command,
        tune_command,
        vectors_command,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="yaglom", prog_name="yaglom")
def main() -> None:
    """Certified quasi-stationary distributions and extinction times of Markov processes that can die."""
