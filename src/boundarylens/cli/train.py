"""boundarylens train"""

import inspect
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from boundarylens.cli.flags import Json, Out
from boundarylens.cli.info import show_run
from boundarylens.errors import BoundaryLensError
from boundarylens.training.recipe import Recipe

_KINDS: dict[str, Any] = {"boolean": bool, "array": list[float]}  # the recipe converts the rest
_SHOWN_AS = {"integer": "INT", "number": "FLOAT"}


def run(
    recipe: Path | None = None,
    /,
    *,
    out: Out,
    trace: Literal["auto", "every", "off"] = "auto",
    json: Json = False,
    **keys: Any,
) -> None:
    """Train a recipe into a run. The same command, or just -o RUN, resumes it.

    Parameters
    ----------
    recipe
        A TOML file. Flags override it.
    out
        The run's folder.
    trace
        At which checkpoints to ask about every sample, for finding wrong labels.
    """
    from boundarylens.runs.run import Run, is_run
    from boundarylens.training.loop import is_finished, stored_recipe, train

    base = Recipe.load(recipe) if recipe else Recipe()
    if recipe is None and is_run(out):
        base = stored_recipe(Run(out))
        for key in ("model", "teacher"):  # a run from elsewhere must not choose what code runs
            if ":" in (getattr(base, key) or "") and key not in keys:
                raise BoundaryLensError(
                    f"{out} runs the code {getattr(base, key)}; confirm it with --{key}"
                )
    wanted = base.replace(**keys)
    if is_run(out) and is_finished(Run(out), wanted):
        print(f"{out} is already finished; to train again, use a new folder", file=sys.stderr)
    show_run(train(wanted, out, trace=trace), json, last_only=True)


def _flags() -> list[inspect.Parameter]:
    """A flag for each key of a recipe. Those left out stay out of `keys`."""
    flags, schemas = [], Recipe.model_json_schema()["properties"]
    for key, field in Recipe.model_fields.items():
        schema = schemas[key].get("anyOf", [schemas[key]])[0]
        kind = _KINDS.get(schema["type"], str)
        choices = f" [choices: {', '.join(schema['enum'])}]" if "enum" in schema else ""
        default = "" if field.default in (None, ()) else f" [default: {field.default}]"
        options: dict[str, Any] = {
            "help": f"{field.description}{choices}{default}",
            "group": "Recipe",
            "metavar": _SHOWN_AS.get(schema["type"]),
            "consume_multiple": schema["type"] == "array",
            "negative": f"--no-{key}".replace("_", "-") if kind is bool else (),
        }
        annotation = Annotated[kind | None, Parameter(**options)]  # type: ignore[valid-type]
        flags.append(
            inspect.Parameter(
                key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
            )
        )
    return flags


_own, _keys = inspect.signature(run), _flags()
run.__signature__ = _own.replace(parameters=[*list(_own.parameters.values())[:-1], *_keys])  # type: ignore[attr-defined]
run.__annotations__ |= {flag.name: flag.annotation for flag in _keys}
