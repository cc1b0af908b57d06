"""`irdrone models`."""

import json

from irdrone.cli.options import JsonOption


def models(as_json: JsonOption = False) -> None:
    """List the models that can be trained, with their cost for one class at 640×640."""
    from irdrone.models.architectures import ARCHITECTURES
    from irdrone.models.catalogue import list_models

    rows = list_models()
    if as_json:
        print(json.dumps(rows, indent=2))
        return
    for row in rows:
        cost = f"{row['parameters']:>10,} parameters{row['gflops']:>7.2f} GFLOPs"
        print(f"{row['name']:<24}{cost}  {ARCHITECTURES[row['name']].summary}")
