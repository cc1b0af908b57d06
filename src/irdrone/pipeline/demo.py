"""The bundled model on a synthetic scene."""

from pathlib import Path

from irdrone.core.detections import Detections
from irdrone.core.errors import UsageError
from irdrone.datasets.synthetic import scene
from irdrone.inference.detector import Detector
from irdrone.media.drawing import annotate
from irdrone.media.images import write_image

DRONES = 4
PICTURE = "irdrone-demo.png"


def demo(out: str | Path = PICTURE) -> Detections:
    """Detect in a synthetic thermal scene, and write the annotated picture to the PNG file `out`."""
    out = Path(out)
    if out.suffix.lower() != ".png":
        raise UsageError(f"{out}: the picture's name must end in .png")
    if out.exists() and out.name != PICTURE:
        raise UsageError(f"{out}: already exists")
    frame, _ = scene(seed=4, drones=DRONES)
    found = Detector()(frame)
    out.parent.mkdir(parents=True, exist_ok=True)
    write_image(out, annotate(frame, found, caption="Synthetic scene, real model"))
    return found
