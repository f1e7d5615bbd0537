"""The `whyrl` command. Commands import what they need when they run, so that help is quick."""

import gc
import signal
import sys

import typer

from whyrl.cli import audit, evaluate, explain, listing, reproduce, show, studio, train
from whyrl.core.errors import WhyrlError

app = typer.Typer(
    help="See why a reinforcement-learning agent did what it did.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (
    explain.explain,
    show.show,
    studio.studio,
    audit.audit,
    evaluate.evaluate,
    reproduce.reproduce,
    train.train,
):
    app.command()(command)
app.command("list")(listing.list_everything)


def main() -> None:
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # So that drafts are removed.
    try:
        app(prog_name="whyrl")
    except WhyrlError as error:
        print(f"whyrl: {error}", file=sys.stderr)
        sys.exit(2)
    finally:
        gc.freeze()  # Collecting PyTorch's and Numba's objects would only delay the exit.
