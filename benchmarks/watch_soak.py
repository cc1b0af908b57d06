"""Watch memory, threads and open files while the service runs with all its parts busy.

    python benchmarks/watch_soak.py [--minutes 30]

Two synthetic 320×256 RTSP cameras at 10 fps each raise an alert every ten seconds, which is recorded under a small
quota and sent to a webhook and a broker. The page's routes are polled. Each minute, one camera and both receivers fail
for eight seconds.
"""

import time

import numpy as np
import psutil
from watch_rig import Bench, parser, passing, rig


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--minutes", type=int, default=30)
    minutes = options.parse_args().minutes
    with Bench() as bench:
        video = rig.encode(passing(10, 320, 256), bench.folder / "flight.mkv")
        flaky, _ = (bench.start(bench.server.publisher(number, video)) for number in range(2))
        hook, broker = bench.start(rig.Hook()), bench.start(rig.Mosquitto(bench.folder))
        site = f"web.port = 0\nmqtt.url = '{broker.url}'\nwebhook = [{{url = '{hook.url}'}}]\n"
        site += "storage = {quota_gb = 0.02, before_s = 2, after_s = 2, clip_fps = 5}"
        watch = bench.start(bench.watch("soak", site + bench.cameras(2)))
        watch.wait_for("alert")
        service, began_s, totals_mb = psutil.Process(watch.process.pid), time.monotonic(), []

        def poll_until(second: int) -> None:
            while time.monotonic() < began_s + second:
                for path in ("api/status", "api/alerts", "api/frame?camera=1", "metrics"):
                    watch.ask(path)
                time.sleep(1)

        print("minute  service MB  decoders MB  threads  open files  alerts  stored MB")
        for minute in range(minutes):
            poll_until(60 * minute + 20)
            flaky.kill()
            broker.terminate()
            hook.status = 503
            poll_until(60 * minute + 28)
            flaky.start()
            broker.start()
            hook.status = 200
            poll_until(60 * minute + 60)
            own_mb, decoders_mb = (
                sum(it.memory_info().rss for it in part) / 1e6 for part in ([service], service.children())
            )
            totals_mb.append(own_mb + decoders_mb)
            counts = f"{service.num_threads():7}  {service.num_fds():10}  {len(watch.events('alert')):6}"
            stored_mb = watch.ask("api/status")[1]["storage"]["used_bytes"] / 1e6
            print(f"{minute + 1:6}  {own_mb:10.1f}  {decoders_mb:11.1f}  {counts}  {stored_mb:9.1f}", flush=True)

        if len(later := totals_mb[minutes // 3 :]) > 1:
            slope = 60 * np.polyfit(range(len(later)), later, 1)[0]
            print(f"last two thirds: {min(later):.1f} to {max(later):.1f} MB in all; trend {slope:+.1f} MB an hour")
        print(f"exit status {watch.terminate()}; tracebacks in the log: {watch.log.count('Traceback')}")
        missing = {it["id"] for it in watch.events("alert")} - {it["id"] for it in hook.accepted}
        print(f"alerts that the webhook never got: {len(missing)}")


if __name__ == "__main__":
    main()
