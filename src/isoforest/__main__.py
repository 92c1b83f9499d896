"""The `isoforest` command."""

import sys

from isoforest._extras import MissingExtraError, needs
from isoforest.cli.process import prepare_process


def main() -> None:
    """Run the command line."""
    prepare_process()
    try:
        with needs("cli"):
            from isoforest.cli.app import app

            app(prog_name="isoforest")
    except MissingExtraError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
