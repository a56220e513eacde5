"""Tables and recipes as people save them: the clean file's result, or a message with the cause."""

import pytest
from helpers import refused

import boundarylens as bl

CLEAN = "length,mass,label\n1.5,1200.25,cat\n-2.25,30,dog\n3,4.5,cat\n0.75,6,dog\n"
FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "spreadsheet": "\ufeffsep=;\r\n" + CLEAN.replace(",", ";").replace("\n", ";;\r\n"),
    "title": "Animals, spring survey\n\n" + CLEAN,
    "padded title": "Animals,,\n,,\n" + CLEAN,
    "comments": "# weighed twice\n" + CLEAN + "# end\n",
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "case and spaces": CLEAN.replace("label", " Label").replace("3,4.5,cat", "3 , 4.5 , CAT "),
    "row numbers": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    "an id column": "".join(f"{n or 'ID'},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    "thousands": CLEAN.replace("1200.25", '"1,200.25"').replace("-", "\N{MINUS SIGN}"),
    "header again": CLEAN.replace("3,4.5", "length,mass,label\n3,4.5"),
}


def read(tmp_path, text, **options):
    (tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return bl.load_data(tmp_path / "t.csv", **options)


@pytest.mark.parametrize("form", FORMS)
def test_a_table_as_it_is_saved(form, tmp_path):
    samples = read(tmp_path, FORMS[form]).train
    assert samples.inputs.tolist() == [[1.5, 1200.25], [-2.25, 30], [3, 4.5], [0.75, 6]]
    assert (samples.columns, samples.class_names) == (("length", "mass"), ("cat", "dog"))
    assert samples.labels.tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('mass,label\n"1,200",cat\n30,dog\n', "line 2, column 'mass'.*decimal"),
        ("a,b,label\n1,2,0\n3,4,NA\n5,6,1\n", "line 3.*no label.*'NA' marks"),
        (CLEAN.replace("30", "inf"), "line 3.*not a finite number"),
        (CLEAN + "7,dog\n", "line 6: 2 cells under a header of 3"),
        (CLEAN + "#7\n", "line 6: 1 cell under"),
        ("label,a,b\ncat,1,2\ndog,1,200,\ncat,3,4\n", "line 3: 4 cells"),
        ("label,a,b\ncat,1,2,\ndog,5,\ncat,3,4,\n", "line 3: 3 cells"),
        ('label,text\ncat,fine\ndog,"open\ncat,lost\n', "line 3: a quotation mark opens"),
        ('text,label\n"Great,pos\nbad,neg\na 5" screen,neg\n', "line 2: a quotation mark opens"),
        (CLEAN.replace("label\n", "label\ncm,kg,name\n"), "line 2.*row of units"),
        (CLEAN.replace("30,dog", "30,N/A"), "line 3.*--class-names"),
        (CLEAN.replace("length", "class").replace("label", "y"), "class, y.*--label"),
        (CLEAN.replace("dog", "d\0g"), "line 3.*NUL"),
        ("red,1,1,yes\nblue,2,0,no\nred,0,3,yes\n", "looks like data"),
        (CLEAN + "3,1240.75,\n", "line 6.*no label"),
        (CLEAN + "1,2,dog,extra\n", "line 6: 4 cells"),
        (CLEAN.replace("label", "animal"), "--label"),
        (CLEAN.replace("mass", "Length"), "two columns named"),
        (CLEAN.partition("\n")[2], "looks like data"),
        (CLEAN.encode("utf-16"), "CSV UTF-8"),
        ("", "holds no table"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_named(text, message, tmp_path):
    with refused(message):
        read(tmp_path, text)


def test_rows_that_only_look_like_comments_or_data_keep_their_place(tmp_path):
    samples = read(tmp_path, "colour,label,note\n#fff,light,\n# 1,dark,\n# a remark\n").train
    assert samples.column(0).tolist() == ["#fff", "# 1"]
    assert read(tmp_path, "0,1,2,label\n5,1,3,a\n4,2,2,b\n").train.columns == ("0", "1", "2")
    assert len(read(tmp_path, f"text,label\n{'long ' * 40_000},a\nshort,b\n").train) == 2


@pytest.mark.parametrize(
    ("labels", "options", "classes"),
    [
        ("o O x", {}, ("O", "o", "x")),
        ("Aa aa Aa aa", {}, ("Aa", "aa")),
        ("cat cat Cat dog", {}, ("cat", "dog")),
        ("cat cat Cat", {"class_names": ["cat", "Cat"]}, ("cat", "Cat")),
        ("EU NA", {"class_names": ["NA", "EU"]}, ("NA", "EU")),
    ],
)
def test_which_spellings_are_classes(labels, options, classes, tmp_path):
    text = "a,label\n" + "".join(f"1,{label}\n" for label in labels.split())
    samples = read(tmp_path, text, **options).train
    assert (samples.class_names, len(samples.label_set)) == (classes, len(classes))


def test_label_and_split_columns_and_text(tmp_path):
    data = read(
        tmp_path,
        'review,Stars,split\n"good, very",5,Train\nbad,1,train\nfine,5,TEST\n',
        label="stars",
    )
    assert (data.train.inputs.tolist(), data.test.labels.tolist()) == (["good, very", "bad"], [5])


@pytest.mark.parametrize(
    "text", ["a;b;label\n0,5;1.500;x\n2;3;y", 'a,b,label\n0.5,"1,500",x\n2,3,y']
)
def test_other_columns_settle_which_mark_is_the_decimal_one(text, tmp_path):
    assert read(tmp_path, text).train.inputs.tolist() == [[0.5, 1500], [2, 3]]


def test_two_tables_are_matched_by_their_column_names(tmp_path):
    (tmp_path / "train.csv").write_text(CLEAN)
    (tmp_path / "test.tsv").write_text("label\tMass\tlength\ndog\t30\t2.5")
    test = bl.load_data(tmp_path).test
    assert (test.inputs.tolist(), test.labels.tolist()) == ([[2.5, 30]], [1])


def test_a_quotation_mark_in_a_tsv_file_swallows_no_rows(tmp_path):
    texts = read(tmp_path, 'text\tlabel\n"Great\tpos\nbad\tneg\na 5" screen\tneg\n').train.inputs
    assert texts.tolist() == ['"Great', "bad", 'a 5" screen']
    texts = read(tmp_path, 'text\tlabel\n"two\nlines"\tpos\nbad\tneg\n').train.inputs
    assert texts.tolist() == ["two\nlines", "bad"]


def test_a_class_that_the_splits_spell_differently_is_one_class(tmp_path):
    (tmp_path / "train.csv").write_text("a,label\n1,Caf\u00e9\n2,dog\n", "utf-8")
    (tmp_path / "test.csv").write_text("a,label\n1,Dog\n2,cafe\u0301\n", "utf-8")
    test = bl.load_data(tmp_path).test
    assert (test.class_names, test.labels.tolist()) == (("Caf\u00e9", "dog"), [1, 0])


def test_a_table_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(2**30)
    with refused("512 MB"):
        bl.load_data(tmp_path / "big.csv")


@pytest.mark.parametrize(
    "text",
    [
        'optimizer = "adamw"\nbatch_size = 32\nlr = 0.01\n',
        '\ufeffOptimizer = "AdamW"\r\nBatch-Size = 32\r\n\r\nLR = "1e-2"  # fast\r\n',
        '[recipe]\noptimizer = "adam_w"\n"batch size" = 32.0\nlr = 0.01',
    ],
)
def test_a_recipe_as_it_is_typed(text, tmp_path):
    (tmp_path / "r.toml").write_bytes(text.encode())
    assert bl.Recipe.load(tmp_path / "r.toml") == bl.Recipe(
        optimizer="adamw", batch_size=32, lr=0.01
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("epoch = 3", "did you mean 'epochs'"),
        ("lr = 0,1", "line 1.*lr = 0.1"),
        ("label_noise = 20", "label_noise = 20.*less than or equal to 1"),
        ('optimizer = "lion"', "'sgd', 'adam'"),
        ('optimizer = "adam"\nmomentum = 0.9', "momentum applies to"),
        ("lr = 0.1\nLR = 0.2", "two spellings"),
    ],
)
def test_a_recipes_mistake_is_named(text, message, tmp_path):
    (tmp_path / "r.toml").write_text(text)
    with refused(message):
        bl.Recipe.load(tmp_path / "r.toml")
