"""Time how soon a lost camera is watched again, and count what three other cameras lose meanwhile.

    python benchmarks/watch_recovery.py [VIDEO...] [--rounds 3]

The fourth camera has an RTSP server of its own, which fails in two ways. It is killed and started again, as when a
camera reboots; or it is paused with its connections open, as when a camera hangs. The clock starts just before it is
started or resumed, and stops once a frame is analysed. Key frames are a second apart. Run it on an idle machine.
"""

import random
import signal
import time
from functools import partial
from pathlib import Path

import numpy as np
from watch_rig import Bench, parser, rig


def send(program: rig.Program, number: int) -> None:
    program.process.send_signal(number)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("videos", nargs="*", type=Path, help="by default a synthetic 640×512 flight")
    options.add_argument("--rounds", type=int, default=3, help="for each way to fail")
    arguments, chance = options.parse_args(), random.Random(0)
    with Bench() as bench:
        videos, server = bench.full_size_videos(arguments.videos), bench.start(rig.RtspServer(bench.folder))
        for number in range(3):
            bench.start(bench.server.publisher(number, videos[number % len(videos)]))
        publisher = bench.start(server.publisher("flaky", videos[0]))
        site = f"web.port = 0{bench.cameras(3)}\n[[camera]]\nname = 'flaky'\nsource = '{server.url('flaky')}'"
        watch = bench.start(bench.watch("recovery", site))
        rig.until(lambda: watch.ask("healthz")[0] == 200)
        time.sleep(3)

        def others() -> np.ndarray:
            cameras = watch.ask("api/status")[1]["cameras"][:3]
            return np.sum([(camera["frames_received"], camera["frames_skipped"]) for camera in cameras], 0)

        pause, go_on = (partial(send, server, number) for number in (signal.SIGSTOP, signal.SIGCONT))
        ways = {"reboot": (server.kill, server.start), "hang": (pause, go_on)}
        before, began_s = others(), time.monotonic()
        for way, (fail, resume) in ways.items():
            times_s = []
            for _ in range(arguments.rounds):
                lost, restored = (len(watch.events(name, "flaky")) for name in ("camera_lost", "camera_restored"))
                fail()
                publisher.kill()
                watch.wait_for("camera_lost", "flaky", lost + 1)
                time.sleep(chance.uniform(1.5, 3))
                back_s = time.time()
                resume()
                publisher.start()
                times_s.append(watch.wait_for("camera_restored", "flaky", restored + 1)["time"] - back_s)
                time.sleep(1.5)
            print(f"{way}: watching again after {', '.join(f'{time_s:.1f}' for time_s in times_s)} s", flush=True)
        (received, skipped), sent = others() - before, 75 * (time.monotonic() - began_s)
        print(f"the other three: {received} frames received of about {sent:.0f} sent, and {skipped} skipped")


if __name__ == "__main__":
    main()
