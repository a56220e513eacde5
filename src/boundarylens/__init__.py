"""Show and measure a classifier's decision boundaries.

`analyze(model, data).save("report.html")` does the main job. These answer one question each:

    interference, pair_map    What does the model confuse?
    explain                   Why did it predict that for this sample?
    suspect_labels            Which labels should I check?
    diff, compare             What changed between these models?
    feature_map, data_map     Where does it draw its lines?

`load_model` and `load_data` say which models and data are accepted, `Recorder` records a training
run, and `plot` draws the results. Each has an example in its docstring. Only the names in
`__all__` are public, and each is imported on first use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
