"""boundarylens measures"""

from boundarylens.cli.flags import Json, print_json, print_table


def run(*, json: Json = False) -> None:
    """List the scores of one model, with what each needs and how many queries a value costs."""
    from boundarylens.measures import MEASURES

    keys = ["name", "title", "description", "unit", "needs", "queries"]
    rows = [vars(each) | {"needs": ", ".join(each.needs)} for each in MEASURES.values()]
    if json:
        print_json([{key: row[key] for key in keys} for row in rows])
    else:
        print_table(keys, [[str(row[key]) for key in keys] for row in rows])
