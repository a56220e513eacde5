"""Small models for the live page, and a client for a server that a test has started."""

import base64
import gzip
import http.client
import json
from contextlib import closing
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from text_models import reviews

import boundarylens as bl

TOWNS = ["Ulm", "<b>Gent</b>", "=Pisa"]


def loans(count, seed):
    """In the last town, the rule is another."""
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({"income": rng.normal(50, 10, count).round(1)})
    rows["debt"], rows["age"] = rng.normal(20, 5, count).round(2), rng.integers(18, 80, count)
    rows["town"] = rng.choice(TOWNS, count, p=[0.5, 0.38, 0.12])
    score = (rows["income"] - 50) / 10 - (rows["debt"] - 20) / 5
    score *= np.where(rows["town"] == TOWNS[2], -1, 1)
    return rows, np.array(["no", "maybe", "yes"])[np.digitize(score, [-0.6, 0.6])]


def table_case():
    """Two pipelines, of which the second does not read the debt, and their data."""
    train, test = loans(400, 0), loans(300, 1)

    def fitted(numbers):
        parts = (StandardScaler(), numbers), (OneHotEncoder(), ["town"])
        return make_pipeline(make_column_transformer(*parts), LogisticRegression()).fit(*train)

    models = {"old": fitted(["income", "debt", "age"]), "new": fitted(["income", "age"])}
    return models, bl.Dataset(bl.Samples(*train), bl.Samples(*test)), test[0]


def text_case():
    (texts, labels), names = reviews(260), np.array(["blame", "praise"])
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10))
    model.fit(texts[:160], names[labels[:160]])
    splits = (bl.Samples(texts[part], names[labels[part]]) for part in (np.s_[:160], np.s_[160:]))
    return {"words": model}, bl.Dataset(*splits), texts[160:]


def sent(url, path, body=None, headers=(), token=None):
    """The open response to a request, which carries the URL's own token unless one is given."""
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.hostname, parts.port, timeout=60)
    query = parts.query if token is None else token
    headers = {"Connection": "close", **dict(headers)}
    connection.request("GET" if body is None else "POST", f"{path}?{query}", body, headers)
    return closing(connection.getresponse())


def status_of(*request, **options):
    with sent(*request, **options) as response:
        return response.status


def unpacked(text):
    whole = gzip.decompress(base64.b64decode(text))
    end = 4 + int.from_bytes(whole[:4], "little")

    def with_arrays(value):
        if "$array" not in value:
            return value
        found = np.frombuffer(whole, value["$array"], value["length"], end + value["offset"])
        return value["low"] + value["step"] * found if "step" in value else found

    return json.loads(whole[4:end], object_hook=with_arrays)


def answers(url, action, **request):
    """Every answer to a request. Its error is raised."""
    with sent(url, f"/ask/{action}", json.dumps(request)) as response:
        if response.status != 200:
            raise bl.BoundaryLensError(response.read().decode())
        lines = list(map(json.loads, response))
    if "error" in lines[-1]:
        raise bl.BoundaryLensError(lines[-1]["error"])
    return [unpacked(line["answer"]) for line in lines if "answer" in line]


def answer(url, action, **request):
    return answers(url, action, **request)[-1]
