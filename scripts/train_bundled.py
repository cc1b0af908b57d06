"""Train a shipped model again: `python scripts/train_bundled.py bundled DATA OUT`.

DATA holds the folders sidd, halmstad, anti-uav410, anti-uav-stills and hit-uav. The same command goes on where it was
stopped. `bundled-fast` is taught by the installed `bundled`. Needs scikit-image.
"""

import argparse
import csv
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import make_negatives
import thin_clips

import irdrone
from irdrone.core.errors import IrdroneError
from irdrone.core.files import replacing
from irdrone.curation import coco_writer
from irdrone.curation.destinations import refuse_inside
from irdrone.datasets.opening import open_dataset

SIDD = "SIDD, {}: Yuan et al., Drones 2023, 7(6), 393; github.com/Dang-zy/SIDD; no licence stated"
OTHER_CREDITS = [
    "Halmstad drone detection dataset, training clips: Svanström et al., arXiv 2007.07396; "
    "github.com/DroneDetectionThesis/Drone-detection-dataset; CC0",
    "Anti-UAV410, five clips of its test set: Huang et al., TPAMI 2023; github.com/HwangBo94/Anti-UAV410; "
    "no licence stated",
    "Stills of the Anti-UAV challenge: anti-uav.github.io; no licence stated",
    "HIT-UAV, as target-free pictures: Suo et al., Scientific Data 2023; "
    "github.com/suojiashun/HIT-UAV-Infrared-Thermal-Dataset; CC BY 4.0",
    "Target-free pictures: nine photographs from scikit-image (CC0 or public domain), "
    "and irdrone's synthetic clutter and overlays",
]
HALMSTAD_FRAMES = 4200, 400, 400
ANTI_UAV_STRIDE, ANTI_UAV_HELD_OUT = 10, "02_6321"  # The stills resemble all other clips, so those train too.
# A run that names no model goes on from the one before. The first sees SIDD alone, so that it can then fit the other
# sets' loose boxes to their targets.
RUNS = {
    "bundled": [
        {"model": "scout", "steps": 10_000},
        {"steps": 60_000, "rate": 0.005},
        {"steps": 50_000, "rate": 0.0025, "seed": 1},
    ],
    "bundled-fast": [{"model": "scout-fast", "teacher": "bundled", "steps": 30_000}],
}


def prepare(data: Path, out: Path) -> dict[str, list[Path]]:
    """`train`'s datasets other than SIDD, their splits and the negatives. Halmstad's split marks all as complete."""
    halmstad, clips, stills, negatives = (
        out / name for name in ("halmstad-frames.csv", "anti-uav410-frames.csv", "stills", "negatives")
    )
    if not halmstad.exists():
        make_negatives.main(negatives)
        write_clip_split(data / "anti-uav410", clips)
        write_loose_copy(data / "anti-uav-stills", stills)
        with replacing(halmstad) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
            thin_clips.write_split(data / "halmstad", HALMSTAD_FRAMES, file)
    return {
        "data": [data / "halmstad", data / "anti-uav410", stills],
        "split": [halmstad, clips],
        "negatives": [negatives, data / "hit-uav" / "JPEGImages"],
    }


def write_clip_split(clips: Path, out: Path) -> None:
    """Every tenth frame. The first half of the held-out clip is for validation."""
    samples = open_dataset(clips).samples[::ANTI_UAV_STRIDE]
    held_out = [it.name for it in samples if it.name.startswith(ANTI_UAV_HELD_OUT)]
    parts = {name: "val" if 2 * index < len(held_out) else "test" for index, name in enumerate(held_out)}
    with out.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("image", "split"), *((it.name, parts.get(it.name, "train")) for it in samples)])


def write_loose_copy(stills: Path, out: Path) -> None:
    """The stills' boxes are loose, which COCO can say and YOLO cannot."""
    dataset, images = open_dataset(stills), coco_writer.image_folder(out, None)
    shutil.rmtree(out, ignore_errors=True)
    images.mkdir(parents=True)
    for sample in dataset.samples:
        shutil.copyfile(sample.path, images / sample.path.name)
    loose = [replace(it, part=None, labels=[replace(one, loose=True) for one in it.labels]) for it in dataset.samples]
    coco_writer.write_labels(out, dataset.classes, loose, "Anti-UAV stills")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=RUNS)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--split", type=Path, help="a split file for SIDD, in place of the official split")
    parser.add_argument("--steps", type=int, nargs="+", help="each run's steps; with fewer numbers, fewer runs")
    arguments = parser.parse_args()
    runs, data, out = RUNS[arguments.name], arguments.data, arguments.out
    if arguments.split and arguments.name == "bundled-fast":
        parser.error("its teacher has seen frames that another split holds out")
    if arguments.steps:
        if len(arguments.steps) > len(runs):
            parser.error(f"{arguments.name} has {len(runs)} runs")
        runs = [run | {"steps": steps} for run, steps in zip(runs, arguments.steps, strict=False)]
    split = [arguments.split] if arguments.split else []
    credit = [SIDD.format(f"split by {arguments.split.name}" if split else "official training split")]
    refuse_inside(out, data.resolve())
    mix = prepare(data, out)
    mix["data"].insert(2, data / "sidd")
    mix |= {"split": mix["split"] + split, "credit": credit + OTHER_CREDITS}
    alone = {"data": data / "sidd", "split": split, "credit": credit}

    last = None
    for number, run in enumerate(runs, 1):
        folder = out / f"{arguments.name}-{number}"
        sets = alone if run.get("model") == "scout" else mix
        # A finished run is resumed too, since that refuses one of other data, settings or starting weights.
        irdrone.train(out=folder, resume=folder.exists(), **{"model": last} | run | sets)
        last = folder
    print(f"the model is in {last}")


if __name__ == "__main__":
    try:
        main()
    except IrdroneError as error:
        sys.exit(str(error))
