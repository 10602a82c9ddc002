"""`python -m weritas` is the `weritas` command."""

import sys

from weritas.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
