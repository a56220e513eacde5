"""What a report says of a model, beside its numbers."""

from boundarylens.inquiry.subjects import Subject
from boundarylens.report.privacy import shown_value

_RECIPE_SEEDS = {"seed": "initial weights", "data_seed": "order", "sample_seed": "subset and noise"}


def model_facts(subject: Subject) -> dict[str, str]:
    facts: dict[str, str] = {}
    features = subject.viewed["train"].features
    if subject.classifier:
        facts |= {k: str(getattr(subject.classifier, k)) for k in ("output", "device", "engine")}
    if binding := subject.held_out.binding:
        facts["binding"] = str(binding)
    facts["embedding"] = "none" if features is None else f"{features.shape[1]} features"
    if subject.run is None:
        return facts
    run, checkpoint = subject.run
    facts |= {"run": run.name, "checkpoint": checkpoint.label}
    recipe = run.notes.get("recipe")
    if not isinstance(recipe, dict):
        given = ", ".join(f"{key} = {shown_value(value)}" for key, value in run.notes.items())
        return facts | {"notes": given or "none; Recorder(notes=...) can keep the training seed"}
    seeds = (
        f"{recipe.get('seed') if recipe.get(key) is None else recipe[key]} for the {what}"
        for key, what in _RECIPE_SEEDS.items()
    )
    set_keys = (
        f"{k} = {shown_value(v)}" for k, v in recipe.items() if v and k not in _RECIPE_SEEDS
    )
    return facts | {"training seeds": ", ".join(seeds), "recipe": ", ".join(set_keys)}
