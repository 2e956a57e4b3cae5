"""``python -m statespace_gp`` is the ``statespace-gp`` command."""

import sys

from .cli import main

if __name__ == "__main__":
    sys.exit(main())
