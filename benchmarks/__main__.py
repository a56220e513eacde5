"""python -m benchmarks PART..."""

import importlib
import os
import sys

os.environ["BOUNDARYLENS_QUIET"] = "1"
for part in sys.argv[1:]:
    print(f"\n## {part}", flush=True)
    importlib.import_module(f"benchmarks.{part}").main()
