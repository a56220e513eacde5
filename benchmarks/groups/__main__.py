"""python -m benchmarks.groups [tuning | reporting]"""

import os
import sys

from benchmarks.groups import main

os.environ["BOUNDARYLENS_QUIET"] = "1"
main(*sys.argv[1:])
