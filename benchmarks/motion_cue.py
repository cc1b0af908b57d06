"""The motion cue on and off, in synthetic clips made from real frames: `python benchmarks/motion_cue.py SIDD`.

A drone lifted from a held-out sky frame crosses the most cluttered rows of a held-out mountain frame, while
the camera pans and the sensor adds noise. The frame's own drone is painted out.
"""

import argparse
from collections import Counter

import cv2
import numpy as np

import irdrone
from irdrone.core import boxes
from irdrone.core.input_rule import InputRule
from irdrone.datasets.frames import load_frames
from irdrone.datasets.opening import open_dataset
from irdrone.datasets.parts import partition
from irdrone.datasets.pasting import lift, paste

FRAMES, WIDTH, HEIGHT = 60, 320, 256
CONTRASTS = (0, 15, 30, 60)


def clip(world: np.ndarray, patch: np.ndarray, rng: np.random.Generator) -> list[tuple[np.ndarray, np.ndarray]]:
    """Frames, each with the drone's centre."""
    roughness = np.abs(cv2.Laplacian(world, cv2.CV_32F)).mean(1, keepdims=True)
    row = 30 + int(cv2.blur(roughness, (1, 31))[30:-30].argmax())
    top, pan = np.clip(row - HEIGHT // 2, 0, len(world) - HEIGHT), rng.uniform(0, 2.5)
    frames = []
    for step in range(FRAMES):
        view = cv2.getRectSubPix(world, (WIDTH, HEIGHT), (WIDTH / 2 + 60 + pan * step, top + (HEIGHT - 1) / 2))
        left, high = 40 + 3 * step, int(row - top)
        frame = paste(view, patch, left, high) + rng.normal(0, 1.5, view.shape)
        frames.append((frame.clip(0, 255).astype(np.uint8), np.add((left, high), np.array(patch.shape[::-1]) / 2)))
    return frames


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--model")
    parser.add_argument("--part", default="test", choices=["val", "test"])
    parser.add_argument("--clips", type=int, default=20)
    arguments = parser.parse_args()
    detector, rng = irdrone.Detector(arguments.model), np.random.default_rng(0)
    samples = getattr(partition(open_dataset(arguments.data)), arguments.part)

    def some(scene: str, longest_px: float) -> list[tuple[np.ndarray, np.ndarray]]:
        fit = [
            it
            for it in samples
            if it.name.startswith(scene) and boxes.sizes(np.array(it.labels[0].xyxy)).max() < longest_px
        ]
        chosen = [fit[index] for index in rng.integers(len(fit), size=arguments.clips)]
        return [(InputRule()(pixels), np.array(it.labels[0].xyxy)) for it, pixels in load_frames(chosen)]

    drones = [lift(grey, xyxy)[0] for grey, xyxy in some("sky", 20)]
    worlds = []
    for grey, xyxy in some("moutain", 99):
        patch, left, top = lift(grey, xyxy)
        worlds.append(paste(grey, -patch, left, top))
    print("| Peak, grey levels | Cue | Frames on target | Clips alerted | False alerts |\n|---|---|---|---|---|")
    for contrast in CONTRASTS:
        clips = [clip(world, it * contrast / it.max(), rng) for world, it in zip(worlds, drones, strict=True)]
        for motion in (False, True):
            tally: Counter[str] = Counter()
            for frames in clips:
                tracker, alerts = irdrone.Tracker(detector, motion=motion), []
                for step, (frame, centre) in enumerate(frames):
                    update = tracker.update(frame, step / 25)
                    on = np.abs(boxes.centres(update.found.xyxy) - centre).max(1) < 8
                    hit = update.found.track_id[on & (contrast > 0)]
                    alerts += [it.track_id in hit for it in update.events if it.event == "alert"]
                    tally["held"] += bool(len(hit))
                tally.update(alerted=any(alerts), false=alerts.count(False))
            cells = f"{tally['held'] / FRAMES / len(clips):.0%} | {tally['alerted']} of {len(clips)} | {tally['false']}"
            print(f"| {contrast or 'no drone'} | {'on' if motion else 'off'} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
