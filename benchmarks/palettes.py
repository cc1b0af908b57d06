"""Count the drones found in frames painted in rainbow palettes: `python benchmarks/palettes.py DATA`. Needs ffmpeg."""

import argparse
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import cv2
import numpy as np

import irdrone
from irdrone.core.input_rule import as_grey
from irdrone.datasets.frames import load_frames
from irdrone.datasets.opening import open_dataset
from irdrone.datasets.parts import partition
from irdrone.datasets.records import Sample
from irdrone.media.video import read_video

PALETTES = {"jet": cv2.COLORMAP_JET, "rainbow": cv2.COLORMAP_RAINBOW, "turbo": cv2.COLORMAP_TURBO}
Frames = list[np.ndarray]


def painted(grey: np.ndarray, palette: int | None) -> np.ndarray:
    return np.dstack([grey] * 3) if palette is None else cv2.applyColorMap(grey, palette)[..., ::-1].copy()


def jpeg(frames: Frames) -> Frames:
    files = (cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 75])[1] for rgb in frames)
    return [cv2.imdecode(file, cv2.IMREAD_COLOR_RGB) for file in files]


def h264(frames: Frames) -> Frames:
    """The frames are unrelated, so each is coded alone, at the quantiser that x264 gives a video by default."""
    source = "-f rawvideo -pix_fmt rgb24 -s {1}x{0} -i -".format(*frames[0].shape)
    with tempfile.TemporaryDirectory() as folder:
        command = f"ffmpeg -v error {source} -c:v libx264 -preset veryfast -qp 26 -g 1 -pix_fmt yuv420p clip.mp4"
        subprocess.run(command.split(), input=np.array(frames).tobytes(), cwd=folder, check=True)
        return [frame.pixels for frame in read_video(Path(folder, "clip.mp4"))]


def overlaid(frames: Frames) -> Frames:
    """A black status bar, text, a green frame and a grey scale bar."""
    frames = [rgb.copy() for rgb in frames]
    for rgb in frames:
        rgb[-24:], rgb[60:316, -20:-8] = 0, np.arange(256)[::-1, None, None]
        cv2.rectangle(rgb, (160, 128), (480, 384), (0, 255, 0))
        for text, corner in (("2025-06-01 12:00:00  MAX 41.5C", (10, 22)), ("CAM 01  ZOOM 1.0x", (10, len(rgb) - 6))):
            cv2.putText(rgb, text, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255, 255, 255), 1, cv2.LINE_AA)
    return frames


STORAGES: dict[str, Callable[[Frames], Frames]] = {
    "Lossless": list,
    "JPEG, quality 75": jpeg,
    "H.264, QP 26": h264,
    "Overlay, then JPEG": lambda frames: jpeg(overlaid(frames)),
}


def count(detector: irdrone.Detector, samples: Sequence[Sample], frames: Iterable[np.ndarray]) -> str:
    """How many drones have a detection's centre in their box, and in brackets how many other detections there are."""
    found = others = 0
    for sample, frame in zip(samples, frames, strict=True):
        centres = detector(frame).xyxy.reshape(-1, 2, 2).mean(axis=1)
        boxes = [np.array(label.xyxy) for label in sample.labels]
        hits = sum(((box[:2] <= centres) & (centres <= box[2:])).all(axis=1).any() for box in boxes)
        found, others = found + hits, others + len(centres) - hits
    return f"{found} ({others})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="a dataset of grey frames of one size")
    parser.add_argument("--model")
    parser.add_argument("--part", default="test", choices=["train", "test"])
    parser.add_argument("--frames", type=int, default=100)
    arguments = parser.parse_args()
    detector = irdrone.Detector(arguments.model, threads=1)
    part = getattr(partition(open_dataset(arguments.data)), arguments.part)
    chosen = [part[index] for index in np.linspace(0, len(part) - 1, arguments.frames, dtype=int)]
    samples, frames = zip(*load_frames(chosen), strict=True)
    print(f"| Stored as | White-hot | {' | '.join(PALETTES)} |\n|---|---|---|---|---|")
    for name, store in STORAGES.items():
        copies = (store([painted(as_grey(it), palette) for it in frames]) for palette in (None, *PALETTES.values()))
        print(f"| {name} | {' | '.join(count(detector, samples, copy) for copy in copies)} |", flush=True)


if __name__ == "__main__":
    main()
