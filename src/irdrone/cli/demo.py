"""`irdrone demo`."""

from pathlib import Path
from typing import Annotated

import typer


def demo(out: Annotated[Path, typer.Option(help="The picture to write.")] = Path("irdrone-demo.png")) -> None:
    """Run the bundled model on a synthetic thermal scene and write a picture."""
    from irdrone.pipeline.demo import DRONES, demo

    found = demo(out)
    print(f"The scene is synthetic, with {DRONES} drones drawn in. The bundled model found {len(found)}:")
    for record in found.to_records():
        print(f"  {record['label']} {record['confidence']:.2f} at {[int(value) for value in record['xyxy']]}")
    print(f"Wrote {out}")
