"""`irdrone models`."""

import json

from irdrone.cli.options import JsonOption


def models(as_json: JsonOption = False) -> None:
    """List the models that can be trained, with their cost for one class at 640×640."""
    from irdrone.models.catalogue import list_models

    rows = list_models()
    if as_json:
        print(json.dumps(rows, indent=2))
        return
    for row in rows:
        print(f"{row['name']:<16}{row['parameters']:>12,} parameters{row['gflops']:>8.2f} GFLOPs")
