"""The page's two forms: what a file says of the live one, and what turns it into that."""

import json
import shlex

from boundarylens.report.markup import Html, tag

_EMPTY = '<script type="application/json" id="live"></script>'
_ONLY_ANALYZE = ("-o", "--out", "--json", "--fail-on", "--classes", "--budget")
_ONLY_THIS_START = ("--port", "--no-browser")


def explore_command(command: str) -> str:
    """From the command that made the report, if it names the models and the data.

    >>> explore_command("boundarylens analyze a.onnx -o r.html --data 'my rows.csv' --json")
    "boundarylens explore a.onnx --data 'my rows.csv'"
    >>> explore_command("boundarylens demo -o demo")
    'boundarylens explore MODEL --data DATA'
    """
    words = shlex.split(command) if command.startswith("boundarylens ") else []
    verb = next((n for n, word in enumerate(words[:3]) if word in ("analyze", "explore")), None)
    if verb is None:
        return "boundarylens explore MODEL --data DATA"
    kept, is_dropped, takes_one = [*words[:verb], "explore"], False, False
    for word in words[verb + 1 :]:
        flag, has_value, _ = word.partition("=")
        if is_flag := word.startswith("--") or word.startswith("-o"):
            is_dropped = flag in (*_ONLY_ANALYZE, *_ONLY_THIS_START) or word.startswith("-o")
            takes_one = flag not in ("--fail-on", "--classes")
        kept += [] if is_dropped else [word]
        is_whole = has_value or word in ("--json", "--no-browser") or not is_flag
        is_dropped = is_dropped and not (takes_one and is_whole)
    return shlex.join(kept)


def needs_live(command: str) -> Html:
    """What a file cannot do, and the command that can."""
    actions = (
        "Explaining any sample, a plane through any three, editing a row or a text, any columns "
        "or classes, and marking labels need the live form: "
    )
    ways = tag("code", explore_command(command)), ", or ", tag("code", "bl.explore(model, data)")
    return tag("p", actions, *ways, ".", id="needs-live", class_="note")


def as_live(page: str, offer: str) -> str:
    """The same page, which may now ask its server. `offer` is the packed list of what it may."""
    filled = _EMPTY.replace("><", f">{json.dumps({'offer': offer})}<")
    connected = page.replace("default-src 'none';", "default-src 'none'; connect-src 'self';", 1)
    return connected.replace(_EMPTY, filled, 1)
