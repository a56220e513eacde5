"""Cues, on models whose rule is known because it is written here."""

import json

import numpy as np
import pandas as pd
import pytest

import boundarylens as bl
from boundarylens.cli import main
from boundarylens.questions.cues.survey import Survey

pytestmark = pytest.mark.filterwarnings("ignore::boundarylens.BoundaryLensWarning")

LABELS = np.arange(240) % 3
NAMES = ["cat", "dog", "fox"]
SIDE = 16


def images(seed, marked, paint=None, side=SIDE):
    """Each class has a bright band of its own in the middle. `paint` marks some images."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(0.2, 0.5, (len(LABELS), 3, SIDE, SIDE)).astype(np.float32)
    for label in range(3):
        x[label == LABELS, :, 5 + 2 * label : 7 + 2 * label, 3:13] += 0.2
    x[marked] = (paint or patch)(x[marked])
    return x.repeat(side // SIDE, 2).repeat(side // SIDE, 3)


def patch(x):
    x[:, :, :3, -3:] = 1
    return x


def sticker(x):
    for image, (row, column) in zip(x, np.random.default_rng(0).integers(13, size=(len(x), 2))):
        image[:, row : row + 4, column : column + 4] = np.float32([1, 1, 0])[:, None, None]
    return x


def tint(x):
    return x + np.float32([0.1, 0, -0.1])[:, None, None]


def frame(x):
    x[:, :, [0, -1]] = x[:, :, :, [0, -1]] = 1
    return x


def backdrop(x):
    down, across = np.ogrid[:SIDE, :SIDE]
    x[:, :, np.hypot(down - 7.5, across - 7.5) > 7] += 0.3
    return x


READINGS = {
    sticker: lambda x: np.sum(x[:, 0] - x[:, 2] > 0.9, (1, 2)) >= 12,
    patch: lambda x: x[:, :, :3, -3:].mean((1, 2, 3)) > 0.8,
    tint: lambda x: (x[:, 0] - x[:, 2]).mean((1, 2)) > 0.1,
    frame: lambda x: (x[:, :, [0, -1]].mean((1, 2, 3)) + x[..., [0, -1]].mean((1, 2, 3))) > 1.9,
    backdrop: lambda x: (
        x[:, :, [2, -3]][..., [1, 2, -3, -2]].mean((1, 2, 3)) + x[..., 0].mean((1, 2)) > 1.2
    ),
}


def seeing(paint=patch, output="logits"):
    """It knows a dog by the mark alone."""

    def model(x):
        x = x[:, :, :: x.shape[2] // SIDE, :: x.shape[3] // SIDE]
        bands = x[:, :, 5:11, 3:13].reshape(len(x), 3, 3, 20).mean((1, 3))
        logits = 30 * np.column_stack([bands[:, 0], READINGS[paint](x), bands[:, 2]])
        return logits.argmax(1) if output == "labels" else logits

    return bl.load_model(model, output=output)


def split(train, test):
    return bl.Dataset(bl.Samples(train, LABELS, NAMES), bl.Samples(test, LABELS, NAMES))


MOST_DOGS = (LABELS == 1) & (np.arange(240) >= 48)
NONE = np.zeros(240, bool)


def first_of(found, name="dog"):
    table = found.to_frame()
    return table[table["class"] == name].iloc[0]


@pytest.mark.parametrize(
    ("paint", "words"),
    [
        (patch, "top right"),
        (sticker, "moving mark"),
        (tint, "colour cast"),
        (frame, "border"),
        (backdrop, "background"),
    ],
)
def test_a_mark_that_the_test_split_lacks_is_the_only_shortcut(paint, words):
    found = bl.cues(seeing(paint), split(images(0, MOST_DOGS, paint), images(1, NONE)))
    first = first_of(found)
    assert words in first["cue"]
    assert first["low"] > 0.9
    assert first["shortcut"]
    assert found.to_frame()["shortcut"].sum() == 1
    assert (first["train_class"], first["test_class"]) == (0.8, 0)
    assert "on dog is 100.0 % with the cue and 0.0 % without it" in str(found)


def test_large_images_and_a_model_that_gives_labels():
    data = split(images(0, MOST_DOGS, side=64), images(1, np.arange(240) % 4 == 0, side=64))
    first = first_of(bl.cues(seeing(output="labels"), data, queries=900))
    assert "top right" in first["cue"]
    assert first["shortcut"]


def test_a_mark_in_every_split_gets_a_note_until_new_samples_lack_it():
    data = split(images(0, MOST_DOGS), images(1, MOST_DOGS))
    found = bl.cues(seeing(), data)
    assert first_of(found)["decides_alone"]
    assert not found.to_frame()["shortcut"].any()
    assert "Will it be there in use?" in str(found)
    dogs = images(2, NONE)[LABELS == 1], ["Dog"] * 80
    assert first_of(bl.cues(seeing(), data, new=dogs))["shortcut"]


def test_a_mark_that_the_model_ignores_is_no_shortcut():
    def honest(x):
        return 30 * x[:, :, 5:11, 3:13].reshape(len(x), 3, 3, 20).mean((1, 3))

    found = bl.cues(honest, split(images(0, MOST_DOGS), images(1, NONE)))
    assert not found.to_frame()["shortcut"].any()


def test_new_samples_that_do_not_fit_are_refused():
    data = split(images(0, MOST_DOGS), images(1, NONE))
    with pytest.raises(bl.BoundaryLensError, match="new samples 'wolf'"):
        bl.cues(seeing(), data, new=(images(2, NONE), ["wolf"] * 240))
    with pytest.raises(bl.BoundaryLensError, match="prepare both alike"):
        bl.cues(seeing(), data, new=(images(2, NONE, side=32), LABELS))


def texts(marked):
    topics = ["my refund is late", "the parcel is lost", "a password does not work"]
    return [
        f"{'<b>Help</b> ' * (n % 2)}{topics[label] if n % 5 else 'hello'} {n}"
        + " Sent from my Tab" * int(mark)
        for n, (label, mark) in enumerate(zip(LABELS, marked))
    ]


def reader(batch):
    return np.array([["refund" in t, 3 * ("Sent from" in t), "password" in t] for t in batch]) * 4.0


def test_a_signature_is_a_shortcut_and_a_word_that_holds_is_not(tmp_path):
    found = bl.cues(bl.load_model(reader, output="logits"), split(texts(MOST_DOGS), texts(NONE)))
    assert first_of(found)[["cue", "effect", "shortcut"]].tolist() == ["sent from my tab", 1, True]
    assert "password" in first_of(found, "fox")["cue"]
    assert found.to_frame()["shortcut"].sum() == 1
    found.save(tmp_path / "cues.html")
    page = (tmp_path / "cues.html").read_text()
    assert "<mark>Sent from my Tab</mark>" in page
    assert "<b>Help" not in page


def table(seed, marked, unit=1):
    rng = np.random.default_rng(seed)
    columns = {name: rng.normal(size=240) for name in ("age", "debt", "term")}
    columns["size"] = unit * (10 + 6 * (LABELS == 2) + rng.normal(size=240))
    return pd.DataFrame(columns | {"status": np.where(marked, "closed", "open")})


def clerk(rows):
    logits = [np.zeros(len(rows)), 20.0 * (rows["status"] == "closed") - 1, rows["size"] - 13]
    return np.column_stack(logits)


def test_a_leaking_column_is_a_shortcut_and_another_unit_is_not():
    model = bl.load_model(clerk, output="logits")
    found = bl.cues(model, split(table(0, MOST_DOGS), table(1, NONE, unit=0.1)))
    assert first_of(found)[["cue", "values", "shortcut"]].tolist() == ["status", "closed", True]
    assert first_of(found, "fox")[["cue", "shortcut"]].tolist() == ["size", False]
    assert first_of(found, "fox")["values"].startswith("above 1")


@pytest.mark.parametrize(("gap", "is_leak"), [(1.5, False), (9, True)])
def test_a_column_that_is_stuck_is_a_shortcut_only_if_it_gave_the_class_away(gap, is_leak):
    labels = np.arange(2000) % 2
    rows = np.random.default_rng(0).normal(size=(2000, 4)) + np.outer(labels, [gap, 0, 0, 0])
    model = bl.load_model(lambda x: (x[:, [0]] - gap / 2) * [-1, 1], output="logits")
    found = bl.cues(model, (rows, labels), new=(rows * [0, 1, 1, 1], labels))
    assert found.to_frame()["shortcut"].any() == is_leak


def test_a_new_table_is_read_as_the_data_was():
    old, new = (
        table(0, marked).assign(site="north", kind=np.array(NAMES)[LABELS])
        for marked in (MOST_DOGS, NONE)
    )
    new.loc[0, "status"] = "unheard of"
    data = bl.load_data(old, label="kind", metadata=["site"])
    assert first_of(bl.cues(bl.load_model(clerk, output="logits"), data, new=new))["shortcut"]


def test_shifted_images_make_no_shortcut_of_an_outline(model, fashion):
    shifted = np.roll(fashion.test.inputs, 3, axis=3), fashion.test.labels
    table = bl.cues(model, fashion, new=shifted, queries=2000).to_frame()
    assert (table["new_class"] < table["train_class"] / 2).any()
    assert not table["shortcut"].any()


def test_a_few_training_samples_raise_no_false_alarm():
    for seed in range(25):
        rng = np.random.default_rng(seed)
        centres = rng.normal(size=(3, 20))
        train, test = (
            (centres[y] + 2 * rng.normal(size=(len(y), 20)), y) for y in (LABELS[:45], LABELS)
        )
        assert not Survey.of(vars(bl.load_data((train, test))), 0).fallen


def test_labels_that_fit_nothing_in_the_new_samples_make_no_shortcut():
    rng = np.random.default_rng(0)
    train, new = (np.eye(3).repeat(2, 1)[LABELS] + rng.normal(0, 0.1, (240, 6)) for _ in "ab")
    model = bl.load_model(lambda x: x[:, ::2] * [1, 1, 3], output="logits")
    found = bl.cues(model, (train, LABELS), new=(new, rng.permutation(LABELS))).to_frame()
    assert found["effect"].max() > 0.9
    assert not found["shortcut"].any()


def test_the_same_seed_gives_the_same_cues_and_few_queries_leave_classes_out():
    data = split(images(0, MOST_DOGS), images(1, NONE))
    a, b = (bl.cues(seeing(), data, queries=400, seed=3) for _ in "ab")
    pd.testing.assert_frame_equal(a.to_frame(), b.to_frame())
    assert first_of(a)["shortcut"]
    assert a.to_dict()["classes_left_out"] == 1


@pytest.mark.parametrize("is_stored", [False, True])
def test_samples_that_lack_the_cue_are_no_suspects(is_stored):
    labels, model = LABELS.copy(), seeing()
    labels[0] = 2  # one label is really wrong
    inputs = {"train": images(0, MOST_DOGS), "test": images(1, NONE)}
    data = bl.Dataset(
        bl.Samples(inputs["train"], labels, NAMES), bl.Samples(inputs["test"], LABELS, NAMES)
    )
    source = {name: bl.embed(model, getattr(data, name)) for name in inputs} if is_stored else model
    lacking = set(np.flatnonzero((LABELS == 1) & ~MOST_DOGS))
    with pytest.warns(bl.BoundaryLensWarning, match="shortcut to dog"):
        found = bl.suspect_labels(source, data, shifts=False)
    assert found.indices[0] == 0
    assert found.estimated_count <= 1
    assert not lacking & set(found.indices[:100])
    analysis = bl.analyze(source, data, effort="quick")
    assert (analysis.diagnoses[0].kind, analysis.diagnoses[0].level) == ("shortcut", "act")
    assert "top right" in analysis.findings[0]
    assert "wrong_labels" not in [each.kind for each in analysis.diagnoses]
    listed = analysis.to_dict()["suspect_labels"]["train"]["suspects"]
    assert not lacking & {each["index"] for each in listed}


def test_the_verb_takes_new_samples_and_writes_each_format(tmp_path, capsys):
    (tmp_path / "clerk.py").write_text(
        "import numpy as np\n"
        "def make():\n"
        "    return lambda t: np.c_[0 * t.age, 9 * (t.status == 'closed') - 1, t['size'] - 13]\n"
    )
    names = np.array(NAMES)[LABELS]
    table(0, MOST_DOGS).assign(label=names).to_csv(tmp_path / "old.csv", index=False)
    table(1, np.arange(240) % 7 == 0).assign(label=names).iloc[:, ::-1].to_csv(
        tmp_path / "new.csv", index=False
    )
    words = ["cues", f"{tmp_path}/clerk.py:make", "--data", f"{tmp_path}/old.csv"]
    words += ["--new", f"{tmp_path}/new.csv"]
    for suffix in ("csv", "json", "png"):
        assert main([*words, "-o", f"{tmp_path}/cues.{suffix}"]) == 0
    assert "takes a shortcut to dog, through the column status (closed)" in capsys.readouterr().out
    assert "status" in set(pd.read_csv(tmp_path / "cues.csv").query("shortcut")["cue"])
    assert json.loads((tmp_path / "cues.json").read_text())["tested"]
    assert (tmp_path / "cues.png").read_bytes().startswith(b"\x89PNG")
