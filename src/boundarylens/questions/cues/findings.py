"""What is said of the cues."""

from collections.abc import Iterator, Sequence

from boundarylens.errors import listing
from boundarylens.questions.cues.evidence import Cue, Evidence, InReport
from boundarylens.report.finding import Finding
from boundarylens.results.wording import SPLIT_WORDS, class_words, percent

SPLITS = SPLIT_WORDS | {"new": "new"}
_LINK = {"at": "cues"}
_WEAK = 0.25
_SYMPTOMS = (
    *("overfits", "wrong_labels", "weak_group", "drift", "overlap"),
    *("threshold", "underfits", "chance"),
)


def findings(found: InReport) -> Iterator[Finding]:
    for number, each in enumerate(found.models):
        yield from of_model(each, number) if each else ()


def of_model(found: Evidence, number: int = 0) -> Iterator[Finding]:
    if found.shortcuts:
        yield _shortcut(found, found.shortcuts, number)
    elif deciding := [each for each in found.cues if each.decides]:
        yield _deciding(found, deciding, number)
    elif found.cues:
        yield _strongest(found, number)


def class_of(found: Evidence, cue: Cue) -> str:
    return class_words([found.class_names[cue.label]])[0]


def _carries(cue: Cue) -> str:
    if cue.effect is None:
        return "its answers follow that cue, though only the model itself could confirm it."
    return (
        f"put into {cue.effect.count:,} samples of other classes, it carries {cue.effect} across."
    )


def _spread(found: Evidence, cue: Cue, split: str) -> str:
    shares = {class_of(found, cue): cue.presence[split].own}
    shares["the other classes"] = cue.presence[split].others
    return " and ".join(f"{percent(s.value)} of {name}" for name, s in shares.items() if s.count)


def _accuracy(found: Evidence, cue: Cue) -> str:
    if (reliance := cue.reliance) is None:
        return ""
    groups = {class_of(found, cue): reliance.own, "the other classes": reliance.others}
    parts = [
        f"on {name} is {percent(has.value)} with the cue and {percent(lacks.value)} without it"
        for name, (has, lacks) in groups.items()
        if has.count and lacks.count
    ]
    is_split = reliance.split and len(cue.presence) > 1
    where = f"In the {SPLITS[reliance.split or '']} samples, the" if is_split else "The"
    return f"{where} accuracy {', and that '.join(parts)}." if parts else ""


def _others(found: Evidence, cues: Sequence[Cue]) -> str:
    named = [f"{each.described} for {class_of(found, each)}" for each in cues]
    more = f" and {len(named) - 3} more" * (len(named) > 3)
    return f"The same holds of {listing(named[:3])}{more}." if named else ""


def _shortcut(found: Evidence, cues: Sequence[Cue], number: int) -> Finding:
    cue, split = cues[0], cues[0].fails_in or ""
    other = cue.presence[split]
    evidence = [
        _carries(cue),
        f"In training, {_spread(found, cue, 'train')} have it, but in the {SPLITS[split]} samples "
        f"{_spread(found, cue, split) if other.own.hits + other.others.hits else 'none'} do.",
        _accuracy(found, cue),
        _others(
            found, [each for each in cues[1:] if found.kind == "image" or each.name != cue.name]
        ),
    ]
    remedy = {"image": "Take it out of the training images", "text": "Take it out of the texts"}
    spread = ", or give it to all classes alike," * (found.kind in remedy)
    return Finding(
        "cues",
        number,
        f"{found.name} takes a shortcut to {class_of(found, cue)}, through {cue.described}",
        " ".join(filter(None, evidence)),
        f"{remedy.get(found.kind, 'Drop the column, or mend how it is recorded,')}{spread} and "
        "train again. Do not relabel the samples that lack it.",
        _LINK,
        "act",
        len({each.label for each in cues}) / len(found.class_names),
        fault="shortcut",
        explains=_SYMPTOMS,
    )


def _deciding(found: Evidence, cues: Sequence[Cue], number: int) -> Finding:
    cue, *others = sorted(cues, key=lambda each: each.reliance is None)
    last = list(cue.presence)[-1]
    evidence = [
        _carries(cue),
        f"{_spread(found, cue, 'train')} have it"
        + f" in training, and {_spread(found, cue, last)} in the {SPLITS[last]} samples"
        * (last != "train")
        + ".",
        _accuracy(found, cue),
    ]
    return Finding(
        "cues",
        number,
        f"{found.name} decides on {class_of(found, cue)} by {cue.described} alone",
        " ".join(filter(None, evidence)),
        "Will it be there in use? A watermark or a leaking column survives a random split. To find "
        "out, give labelled samples from elsewhere to boundarylens cues, with --new (new=).",
        _LINK,
        stake=1 / len(found.class_names),
        detail=_others(found, others),
    )


def _strongest(found: Evidence, number: int) -> Finding:
    cue = found.leading[0]
    verdict = (
        "No cue that carries its class predicts it clearly less well outside the training samples."
        if found.is_tested
        else "There are too few other samples to tell whether a cue is a shortcut."
    )
    best = f"{cue.described}, for {class_of(found, cue)}"
    claim, evidence = f"The strongest cue of {found.name} is {best}", f"{_carries(cue)} {verdict}"
    if cue.effect and cue.effect.value < _WEAK:
        claim = f"No single cue carries a class of {found.name}"
        evidence = f"the strongest that was tried is {best}, and {_carries(cue)}"
    return Finding(
        "cues",
        number,
        claim,
        evidence,
        "Check that each class's cues are ones that you would go by."
        if found.is_tested
        else "Pass a test split, or labelled samples from elsewhere with --new (new=).",
        _LINK,
        opens=False,
    )
