"""`python -m port` is the `portkernel` command."""

import sys

from port.cli.main import main

sys.exit(main())
