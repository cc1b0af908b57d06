"""Testing a site: whether each camera gives a picture, and each receiver takes an event."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

from irdrone.media.live import End, LiveSource, Outage
from irdrone.service.journal import make_record
from irdrone.service.receiver import DeliveryError, Receiver, reason_for
from irdrone.service.run import load_site
from irdrone.service.service import Service, make_detector, make_receiver
from irdrone.service.site import CameraSettings, CotSettings, Site

_AT_ONCE = 16
_FRAMES = 2  # The address of a single picture gives one.


class Result(NamedTuple):
    """`detail` says what worked or why it failed, and holds no secret."""

    kind: Literal["camera", "receiver"]
    name: str
    ok: bool
    detail: str


def check_site(
    sources: str | Path | Sequence[str | Path] = (),
    *,
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
) -> list[Result]:
    """Open each camera, and send each receiver an event named `test`. The arguments are those of `watch`.

    Nothing is stored, so it may run beside the service.

    Raises:
        UsageError: for a wrong setting.
        InputError: for an unusable model.
    """
    site = load_site(sources, config, settings)
    make_detector(site)
    return _run([partial(_open, *camera) for camera in site.named_cameras.items()] + _sendings(site))


def check_service(service: Service) -> list[Result]:
    """The same for a service that runs. Its cameras are open already, and some allow no second connection."""
    cameras = []
    for name, camera in service.cameras.items():
        status = camera.status()
        detail = (
            _size(status["width"], status["height"]) if status["state"] == "ok" else f"its state is {status['state']}"
        )
        cameras.append(Result("camera", name, camera.healthy, status["reason"] or detail))
    return cameras + _run(_sendings(service.site))


def _run(tests: Sequence[Callable[[], Result]]) -> list[Result]:
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(pool.map(lambda test: test(), tests))


def _sendings(site: Site) -> list[Callable[[], Result]]:
    return [
        partial(_send, it.name, make_receiver(it, site, for_test=True), confirms=not isinstance(it, CotSettings))
        for it in site.receivers
    ]


def _open(name: str, camera: CameraSettings) -> Result:
    with closing(LiveSource(camera.address, camera.timeout_s)) as source:
        while True:
            item = source.take(0.2)
            if isinstance(item, Outage):
                return Result("camera", name, False, item.reason)
            if isinstance(item, End):
                return Result("camera", name, False, item.error or "the file is too short")
            if item and item.index + 1 >= _FRAMES:
                return Result("camera", name, True, _size(item.pixels.shape[1], item.pixels.shape[0]))


def _size(width: int, height: int) -> str:
    return f"it gives frames of {width}×{height}"


def _send(name: str, receiver: Receiver, *, confirms: bool) -> Result:
    try:
        with closing(receiver):
            receiver.connect()
            receiver.send(make_record("test", "irdrone", test=True, reason="this is a test, and no drone was seen"))
    except (DeliveryError, OSError) as error:
        return Result("receiver", name, False, reason_for(error))
    return Result("receiver", name, True, "it accepted a test event" if confirms else "it was sent a test event")
