"""The status as Prometheus metrics."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from irdrone.service.service import Service

# Each metric's kind, its key in the status, and its help.
_OF_CAMERAS = {
    "camera_up": (GaugeMetricFamily, "up", "1 while the camera gives a clear, changing picture"),
    "camera_degraded": (GaugeMetricFamily, "degraded", "1 while its lens is covered or far out of focus"),
    "camera_fps": (GaugeMetricFamily, "fps", "Frames analysed per second"),
    "latency_p99_seconds": (GaugeMetricFamily, "latency_p99_s", "From decoded to analysed, over the last 1000 frames"),
    "frames_received": (CounterMetricFamily, "frames_received", "Frames decoded"),
    "frames_analysed": (CounterMetricFamily, "frames_analysed", "Frames analysed"),
    "frames_skipped": (CounterMetricFamily, "frames_skipped", "Frames that gave way to a newer one"),
    "alerts": (CounterMetricFamily, "alerts", "Alerts raised"),
}
_OF_RECEIVERS = {
    "receiver_up": (GaugeMetricFamily, "up", "0 while delivery fails"),
    "outbox_events": (GaugeMetricFamily, "waiting", "Events waiting to be delivered"),
    "refused_events": (GaugeMetricFamily, "refused", "Events that were refused, and are set aside"),
}


class _Status(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterator[Metric]:
        status = self._service.status()
        cameras = [it | {"up": it["state"] == "ok", "degraded": it["state"] == "degraded"} for it in status["cameras"]]
        receivers = [receiver | {"up": not receiver["fault"]} for receiver in status["receivers"]]
        for label, parts, table in (("camera", cameras, _OF_CAMERAS), ("receiver", receivers, _OF_RECEIVERS)):
            for name, (kind, key, text) in table.items():
                family = kind(f"irdrone_{name}", text, labels=[label])
                for part in parts:
                    if part[key] is not None:
                        family.add_metric([part["name"]], part[key])
                yield family
        waiting = self._service.store.alarms(0)[0]
        yield GaugeMetricFamily("irdrone_unacknowledged_alarms", "Alarms that nobody has acknowledged", waiting)
        yield GaugeMetricFamily("irdrone_storage_up", "0 while writing fails", not status["storage"]["faults"])
        yield GaugeMetricFamily(
            "irdrone_storage_bytes", "What counts against the quota", status["storage"]["used_bytes"]
        )


def make_registry(service: Service) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_Status(service))
    ProcessCollector(registry=registry)
    return registry
