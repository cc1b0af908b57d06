"""Count the alerts that are lost when the service is killed while its receivers come and go.

    python benchmarks/watch_kills.py [--kills 100]

Each round starts the service on a small synthetic camera, stops or starts the broker and the webhook at a random
moment, does so again at another, and sends SIGKILL. The broker is stopped by SIGTERM, so that it saves what it has
acknowledged. Needs no idle machine.
"""

import json
import random
import sqlite3
import time
from contextlib import closing

from watch_rig import Bench, parser, rig


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--kills", type=int, default=100)
    kills, chance = options.parse_args().kills, random.Random(0)
    with Bench() as bench:
        # Three drones appear in turn, so that kills fall before, between and after alerts.
        drones = [(0.2, 0.3), (0.5, 0.6), (0.8, 0.3)]
        camera = bench.start(rig.MjpegCamera(rig.flight([drones[: 1 + index // 4] for index in range(40)])))
        hook, broker = bench.start(rig.Hook()), bench.start(rig.Mosquitto(bench.folder))
        messages = broker.subscribe()
        site = f"mqtt.url = '{broker.url}'\nwebhook = [{{url = '{hook.url}'}}]\ncamera = [{{source = '{camera.url}'}}]"
        watch = bench.start(bench.watch("kills", site))

        def switch_receivers() -> None:
            is_up = broker.process.poll() is None
            (broker.terminate if is_up else broker.start)()
            hook.status = 503 if is_up else 200

        switch_receivers()
        for number in range(1, kills + 1):
            watch.wait_for("camera_connected", number=number)
            for step in (switch_receivers, switch_receivers, watch.kill):
                time.sleep(chance.uniform(0, 0.9))
                step()
            if chance.random() < 0.5:
                switch_receivers()
            watch.start()
        if broker.process.poll() is not None:
            switch_receivers()
        watch.wait_for("camera_connected", number=kills + 1)
        time.sleep(10)  # For the slowest retry.
        watch.terminate()
        time.sleep(2)

        with closing(sqlite3.connect(watch.store / "alerts.sqlite")) as database:
            stored = [it for (it,) in database.execute("SELECT id FROM events WHERE event = 'alert' ORDER BY seq")]
            soundness = database.execute("PRAGMA integrity_check").fetchone()[0]
        unstored = {it["id"] for it in watch.events("alert")} - set(stored)
        print(f"{kills} kills; database: {soundness}")
        print(f"alerts stored: {len(stored)}; announced but not stored: {len(unstored)}")
        by_mqtt = [json.loads(text) for topic, text in messages if topic.endswith("/alert")]
        for name, records in (("webhook", hook.accepted), ("mqtt", by_mqtt)):
            arrivals = [it["id"] for it in records if it["event"] == "alert"]
            firsts = list(dict.fromkeys(arrivals))
            lost, repeats = len(set(stored) - set(firsts)), len(arrivals) - len(firsts)
            print(f"{name}: lost: {lost}; repeated: {repeats}; in order: {firsts == stored}")


if __name__ == "__main__":
    main()
