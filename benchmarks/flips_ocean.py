"""OCEAN's exact search, in a process of its own: it needs Python 3.12 and its own OR-Tools.

python flips_ocean.py FOLDER SECONDS prints the time that building its model took, and a line of
JSON for each row in the folder, until it has had the processor for that long.
"""

import json
import pickle
import resource
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from ocean import ConstraintProgrammingExplainer
from ocean.feature import parse_features

warnings.simplefilter("ignore")
folder, limit = Path(sys.argv[1]), int(sys.argv[2])
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_CPU, (limit, limit))
_, mapper = parse_features(pd.read_csv(folder / "train.csv"), scale=False)
model, rows = pickle.loads((folder / "model.pickle").read_bytes()), np.load(folder / "rows.npy")
sources = model.predict(rows)
if hasattr(model, "get_booster"):  # OCEAN finds a booster's features by these names
    model.get_booster().feature_names = [" ".join(each).strip() for each in mapper.columns]
start = time.process_time()
explainer = ConstraintProgrammingExplainer(model, mapper=mapper)
print(time.process_time() - start, flush=True)
for row, source in zip(rows, sources):
    start = time.process_time()
    found = explainer.explain(row, y=int(1 - source), norm=2, max_time=3600, num_workers=1)
    seconds, is_proven = time.process_time() - start, explainer.get_solving_status() == "OPTIMAL"
    distance = np.nan if found is None else explainer.get_distance()
    print(json.dumps([seconds, distance, is_proven]), flush=True)
