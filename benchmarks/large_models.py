"""`analyze` on a ResNet-50 at 224 pixels: the quick effort, and whether budgets are kept."""

import tempfile
import time
import warnings
from typing import Any
from unittest import mock

import numpy as np
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression

import boundarylens as bl
from benchmarks.timing import MEAN, STD, cifar10, timed
from boundarylens.inquiry import subjects

MODELS = ("timm:resnet50.a1_in1k", "timm:vit_small_patch16_224.augreg_in21k_ft_in1k")
_TRAIN, _ALL = 700, 1000


def job() -> tuple[Any, bl.Dataset, float]:
    """A ResNet-50 with a head fitted to enlarged CIFAR-10 images, those, and the time of a pass."""
    net, some = bl.load_model(MODELS[0]).module, cifar10().test.subset(slice(_ALL))  # type: ignore[attr-defined]
    small = (Image.fromarray(each.transpose(1, 2, 0)) for each in np.asarray(some.inputs))
    images = np.array([each.resize((224, 224)) for each in small])
    samples = bl.Samples(images, some.labels, some.class_names)
    net.reset_classifier(10)
    with warnings.catch_warnings(action="ignore"):  # the new head is at chance
        seconds, found = timed(lambda: bl.embed(bl.load_model(net, mean=MEAN, std=STD), samples))
    head = LogisticRegression(max_iter=300).fit(found.features[:_TRAIN], some.labels[:_TRAIN])
    weights = {"weight": torch.tensor(head.coef_), "bias": torch.tensor(head.intercept_)}
    net.fc.load_state_dict(weights)
    splits = samples.subset(slice(_TRAIN)), samples.subset(slice(_TRAIN, None))
    return net, bl.Dataset(*splits), seconds


def report(net: Any, data: bl.Dataset, **options: Any) -> None:
    """The pass is timed again inside the job, since a shared machine's speed drifts."""
    start, passed, embed = time.perf_counter(), [], subjects.embed

    def embedding(*arguments: Any) -> bl.Embedding:
        found = embed(*arguments)
        passed.append(time.perf_counter() - start)
        return found

    with mock.patch.object(subjects, "embed", embedding), tempfile.TemporaryDirectory() as scratch:
        analysis = bl.analyze(bl.load_model(net, mean=MEAN, std=STD), data, **options)
        analysis.save(f"{scratch}/report.html")
    seconds = time.perf_counter() - start
    print(f"{options}: {seconds:.1f} s, {passed[-1]:.1f} s of it the pass", flush=True)
    planes = [view.maps[0] for view in analysis._results["further"].planes]
    explanations = analysis.to_dict().get("errors", {}).get("explanations", ())
    pictures = [(each.queries, each.agreement and round(each.agreement, 3)) for each in planes]
    print(f"  planes, with their estimates: {pictures}; {len(explanations)} explanations")
    print(f"  {analysis.notes[0]}", flush=True)


def main() -> None:
    net, data, one_pass = job()
    print(f"One pass over {_ALL:,} images: {one_pass:.1f} s", flush=True)
    report(net, data, effort="quick")
    for share in (1.1, 2):
        report(net, data, budget=round(share * one_pass))
