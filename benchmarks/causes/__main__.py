"""python -m benchmarks.causes [tuning|reporting] [KIND or NAME...]"""

import os
import sys

from benchmarks.causes import main

os.environ["BOUNDARYLENS_QUIET"] = "1"
main(sys.argv[1:])
