"""`python -m agglo` is the `agglo` command."""

import sys

from agglo.cli import main

if __name__ == "__main__":
    sys.exit(main())
