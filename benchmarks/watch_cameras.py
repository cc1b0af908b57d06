"""Find how many 25 fps RTSP cameras the service holds, and how soon its events come.

    python benchmarks/watch_cameras.py [VIDEO...] [--cameras 4 8 10] [--seconds 30]

The videos are encoded as H.264 beforehand. ffmpeg and mediamtx serve them from this machine, and share its cores.
Alerts are stored with clips and sent to a webhook. Run it on an idle machine.

A frame's latency runs from its decoding to the end of its analysis, and is the worst camera's over its last 1000
frames. An event's runs from its frame's `time` until its line is in the events file, after the database's commit.
"""

import json
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil
from watch_rig import Bench, parser, rig

SETTLING_S = 3


def counters(watch: rig.Watch) -> tuple[np.ndarray, list[dict]]:
    """Frames received, frames skipped and processor seconds so far, and each camera's status."""
    cameras, service = watch.ask("api/status")[1]["cameras"], psutil.Process(watch.process.pid)
    cpu_s = sum(sum(process.cpu_times()[:2]) for process in (service, *service.children()))
    frames = [sum(camera[key] for camera in cameras) for key in ("frames_received", "frames_skipped")]
    return np.array([*frames, cpu_s]), cameras


def event_latencies_s(watch: rig.Watch, seconds: float) -> list[float]:
    latencies_s, end_s = [], time.monotonic() + seconds
    with (watch.folder / "events.jsonl").open("rb") as file:
        file.read()
        while time.monotonic() < end_s:
            if not (line := file.readline()):
                time.sleep(0.005)
            elif "track_id" in (event := json.loads(line)):
                latencies_s.append(time.time() - event["time"])
    return latencies_s


def main() -> None:
    options = parser(__doc__)
    options.add_argument("videos", nargs="*", type=Path, help="by default a synthetic 640×512 flight")
    options.add_argument("--cameras", nargs="+", type=int, default=[4, 8, 10])
    options.add_argument("--seconds", type=float, default=30)
    arguments = options.parse_args()
    with Bench() as bench:
        videos, hook = bench.full_size_videos(arguments.videos), bench.start(rig.Hook())
        print(f"{'given' if arguments.videos else 'synthetic'} video; {len(psutil.Process().cpu_affinity())} cores")
        print("cameras  fps received  skipped  frame p99 ms  event p99 ms  events  cores used  held")
        for count in arguments.cameras:
            with ExitStack() as parts:
                for number in range(count):
                    parts.enter_context(bench.server.publisher(number, videos[number % len(videos)]))
                site = f"web.port = 0\nwebhook = [{{url = '{hook.url}'}}]{bench.cameras(count)}"
                watch = parts.enter_context(bench.watch(f"site-{count}", site))
                rig.until(lambda watch=watch: watch.ask("healthz")[0] == 200)
                time.sleep(SETTLING_S)
                before, _ = counters(watch)
                latencies_s = event_latencies_s(watch, arguments.seconds)
                after, cameras = counters(watch)
            received, skipped, cpu_s = after - before
            fps, frame_ms = received / count / arguments.seconds, 1000 * max(it["latency_p99_s"] for it in cameras)
            event_ms = 1000 * np.percentile(latencies_s or [np.nan], 99)
            held = fps > 24.75 and skipped < 0.01 * received and np.nanmax([frame_ms, event_ms]) < 200
            print(
                f"{count:7}  {fps:12.1f}  {skipped / received:7.2%}  {frame_ms:12.0f}  {event_ms:12.0f}  "
                f"{len(latencies_s):6}  {cpu_s / arguments.seconds:10.2f}  {'yes' if held else 'no':>4}",
                flush=True,
            )


if __name__ == "__main__":
    main()
