"""Time detection on small and large synthetic inputs, through Python and the command. Linux only."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

import irdrone
from irdrone.datasets.synthetic import clutter, scene
from irdrone.media.images import write_image

# The command, then its own peak memory: a child's rusage would include this process's.
COMMAND = """
import atexit, pathlib, re
from irdrone.cli.main import main
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]))
main()
"""


def time_arrays() -> None:
    usual = scene(0, 1)[0]
    frames = {
        "80×60": scene(0, 1, 80, 60, (12, 12))[0],
        "640×512, empty sky": scene(0, 0)[0],
        "640×512, 1 drone": usual,
        "640×512, 1 drone, 16-bit": usual.astype(np.uint16) + 7800,
        "640×512, dense clutter": clutter(1000),
        "640×512, 30 drones": scene(0, 30)[0],
        "1920×1080, 100 drones": scene(0, 100, 1920, 1080)[0],
        "3840×2160, 1 drone": scene(0, 1, 3840, 2160)[0],
    }
    detector = irdrone.Detector()
    print("| `Detector()` on an array | Median ms |\n|---|---|")
    for name, frame in frames.items():
        times = []
        for _ in range(40):
            start = time.perf_counter()
            detector(frame)
            times.append(1000 * (time.perf_counter() - start))
        print(f"| {name} | {statistics.median(times):.1f} |")


def time_command(folder: Path) -> None:
    frames = [scene(seed, 1)[0] for seed in range(10)]
    (folder / "jpegs").mkdir()
    for index in range(1000):
        write_image(folder / "jpegs" / f"{index}.jpg", frames[index % 10])
    for length in (300, 3000):
        video = cv2.VideoWriter(str(folder / f"{length}.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 25, (640, 512), False)
        for index in range(length):
            video.write(frames[index // 30 % 10])
        video.release()
    calls = {
        "1 JPEG": ["jpegs/0.jpg"],
        "1,000 JPEGs": ["jpegs"],
        "1,000 JPEGs, with `--out`": ["jpegs", "--out", "out"],
        "300 video frames": ["300.mp4"],
        "3,000 video frames": ["3000.mp4"],
        "300 video frames, with `--out`": ["300.mp4", "--out", "out"],
        "3,000 video frames, with `--out`": ["3000.mp4", "--out", "out"],
    }
    print("\n| `irdrone detect`, 640×512, start to exit | Seconds | Peak MB |\n|---|---|---|")
    for name, arguments in calls.items():
        start = time.perf_counter()
        call = [sys.executable, "-c", COMMAND, "detect", *arguments, "--jsonl", "found.jsonl"]
        peak_kb = int(subprocess.run(call, cwd=folder, capture_output=True, check=True).stdout)
        print(f"| {name} | {time.perf_counter() - start:.2f} | {peak_kb / 1024:.0f} |", flush=True)


if __name__ == "__main__":
    time_arrays()
    with tempfile.TemporaryDirectory() as scratch:
        time_command(Path(scratch))
