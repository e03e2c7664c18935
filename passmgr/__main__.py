"""`python -m passmgr`."""

import os
import sys

from passmgr.cli import main

if __name__ == "__main__":
    # Python puts the working folder first, where a stray `json.py` would be run in place of the real one.
    sys.path.sort(key=os.path.abspath("").__eq__)
    raise SystemExit(main())
