"""Time the project's own PNG and WebM writers against the libraries': `python benchmarks/encoders.py IMAGES`."""

import argparse
import tempfile
import time
from pathlib import Path

import cv2
import imagecodecs
import numpy as np

from irdrone.media import png, webm
from irdrone.media.images import read_image
from irdrone.media.sources import find_sources


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", help="a folder or a glob of RGB images of one size; the first 50 are used")
    frames = [read_image(path) for path in find_sources([parser.parse_args().images])[:50]]
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as folder:
        size = frames[0].shape[1::-1]
        writer = cv2.VideoWriter(str(Path(folder, "a.webm")), cv2.VideoWriter.fourcc(*"VP80"), 25, size)
        encoders = {
            "PNG, own": png.encode,
            "PNG, imagecodecs": lambda rgb: imagecodecs.png_encode(rgb, level=1, filter=imagecodecs.PNG.FILTER.UP),
            "PNG, OpenCV": lambda rgb: cv2.imencode(".png", rgb),
            "WebM, own": webm.encode,
            "WebM, OpenCV": writer.write,
        }
        for name, encode in encoders.items():
            encode(np.zeros_like(frames[0]))
            start_s = time.process_time()
            for frame in frames:
                encode(frame)
            print(f"{name}: {1000 * (time.process_time() - start_s) / len(frames):.1f} ms of CPU a frame")
        writer.release()


if __name__ == "__main__":
    main()
