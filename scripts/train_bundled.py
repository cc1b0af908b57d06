"""Train a shipped model again: `python scripts/train_bundled.py bundled SIDD HALMSTAD OUT`.

The same command goes on where it was stopped. `bundled-fast` is taught by the installed `bundled`. Needs scikit-image.
"""

import argparse
import sys
from pathlib import Path

import make_negatives
import thin_clips

import irdrone
from irdrone.core.errors import IrdroneError
from irdrone.core.files import replacing
from irdrone.curation.destinations import refuse_inside

SIDD = "SIDD, {}: Yuan et al., Drones 2023, 7(6), 393; github.com/Dang-zy/SIDD; no licence stated"
OTHER_CREDITS = [
    "Halmstad drone detection dataset, training clips: Svanström et al., arXiv 2007.07396; "
    "github.com/DroneDetectionThesis/Drone-detection-dataset; CC0",
    "Target-free pictures: nine photographs from scikit-image (CC0 or public domain), "
    "and irdrone's synthetic clutter and overlays",
]
HALMSTAD_FRAMES = 3900, 400, 400
# A run that names no model goes on from the one before. The first sees SIDD alone, so that it can then fit Halmstad's
# loose boxes to their targets.
RUNS = {
    "bundled": [
        {"model": "scout", "steps": 10_000},
        {"steps": 40_000, "rate": 0.005},
        {"steps": 46_000, "rate": 0.0025, "seed": 1},
        {"steps": 6000, "rate": 0.001, "seed": 2},
    ],
    "bundled-fast": [{"model": "scout-fast", "teacher": "bundled", "steps": 18_000}],
}


def prepare(halmstad: str, out: Path) -> tuple[Path, Path]:
    """Halmstad's split file and the folder of negatives. The file comes last, and so marks both as complete."""
    frames, negatives = out / "halmstad-frames.csv", out / "negatives"
    if not frames.exists():
        make_negatives.main(negatives)
        with replacing(frames) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
            thin_clips.write_split(halmstad, HALMSTAD_FRAMES, file)
    return frames, negatives


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=RUNS)
    parser.add_argument("sidd")
    parser.add_argument("halmstad")
    parser.add_argument("out", type=Path)
    parser.add_argument("--split", type=Path, help="a split file for SIDD, in place of the official split")
    parser.add_argument("--steps", type=int, nargs="+", help="each run's steps; with fewer numbers, fewer runs")
    arguments = parser.parse_args()
    runs, out = RUNS[arguments.name], arguments.out
    if arguments.split and arguments.name == "bundled-fast":
        parser.error("its teacher has seen frames that another split holds out")
    if arguments.steps:
        if len(arguments.steps) > len(runs):
            parser.error(f"{arguments.name} has {len(runs)} runs")
        runs = [run | {"steps": steps} for run, steps in zip(runs, arguments.steps, strict=False)]
    split = [arguments.split] if arguments.split else []
    credit = [SIDD.format(f"split by {arguments.split.name}" if split else "official training split")]
    for data in (arguments.sidd, arguments.halmstad):
        refuse_inside(out, Path(data).resolve())
    frames, negatives = prepare(arguments.halmstad, out)
    alone = {"data": arguments.sidd, "split": split, "credit": credit}
    mix = {"data": [arguments.halmstad, arguments.sidd], "split": [frames, *split], "credit": credit + OTHER_CREDITS}

    last = None
    for number, run in enumerate(runs, 1):
        folder = out / f"{arguments.name}-{number}"
        data = alone if run.get("model") == "scout" else mix | {"negatives": negatives}
        # A finished run is resumed too, since that refuses one of other data, settings or starting weights.
        irdrone.train(out=folder, resume=folder.exists(), **{"model": last} | run | data)
        last = folder
    print(f"the model is in {last}")


if __name__ == "__main__":
    try:
        main()
    except IrdroneError as error:
        sys.exit(str(error))
