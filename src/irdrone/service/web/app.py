"""The routes of the page and the API."""

import asyncio
import hashlib
import io
import tempfile
import threading
import time
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, FastAPI, Header, HTTPException, Request, Response
from fastapi.staticfiles import StaticFiles
from PIL import Image
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.datastructures import UploadFile

from irdrone.core.errors import InputError
from irdrone.media.images import read_pages
from irdrone.media.video import Frame
from irdrone.pipeline.sinks import result_line
from irdrone.service.camera import Camera
from irdrone.service.check import check_service
from irdrone.service.delivery import DeliveryWorker
from irdrone.service.service import Service
from irdrone.service.site import Zone, Zones
from irdrone.service.store import Record
from irdrone.service.web.alerts import Limit, alarm_routes, alert_routes
from irdrone.service.web.errors import answer_failures
from irdrone.service.web.metrics import make_registry

_BINARY = {"type": "string", "format": "binary"}
_UPLOAD = {
    "application/octet-stream": {"schema": _BINARY},
    "multipart/form-data": {"schema": {"type": "object", "properties": {"file": _BINARY}}},
}


def make_app(service: Service) -> FastAPI:
    # FastAPI's own documentation pages load their scripts from a CDN.
    app = FastAPI(title="irdrone watch", version=version("irdrone"), docs_url=None, redoc_url=None)
    for routes in (_health, _cameras, alert_routes, alarm_routes, _refused, _detection):
        app.include_router(routes(service))
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    answer_failures(app)
    return app


def _health(service: Service) -> APIRouter:
    router, registry, checking = APIRouter(), make_registry(service), threading.Lock()

    @router.get("/healthz", responses={503: {"description": "A camera, a receiver or the storage is failing"}})
    def healthz(response: Response) -> dict[str, bool]:
        """Whether every camera is watching, and every receiver and the storage work. It needs no token."""
        healthy = service.healthy
        response.status_code = 200 if healthy else 503
        return {"healthy": healthy}

    @router.get("/api/status")
    def status() -> dict[str, Any]:
        """The state and counters of each camera and receiver, and of the storage."""
        return service.status()

    @router.post("/api/check", responses={409: {"description": "A test is running already"}})
    def check() -> dict[str, Any]:
        """The test of `irdrone watch --check`: each camera's state, and a `test` event to each receiver."""
        if not checking.acquire(blocking=False):
            raise HTTPException(409, "a test is running already; try again when it is over")
        try:
            results = check_service(service)
        finally:
            checking.release()
        return {"ok": all(it.ok for it in results), "results": [it._asdict() for it in results]}

    @router.get("/metrics", response_class=Response)
    def metrics() -> Response:
        """The status in Prometheus's text format."""
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    return router


def _cameras(service: Service) -> APIRouter:
    router, editing = APIRouter(prefix="/api"), threading.Lock()

    def find(camera: str) -> Camera:
        if camera not in service.cameras:
            raise HTTPException(404, "no camera has this name")
        return service.cameras[camera]

    @router.get("/frame", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}})
    def frame(camera: Annotated[Camera, Depends(find)], plain: bool = False) -> Response:
        """The newest frame, with its tracks and zones unless `plain`, and its age in seconds as `X-Frame-Age`."""
        if not (shot := camera.shot):
            raise HTTPException(404, "the camera gives no picture")
        jpeg, age = io.BytesIO(), {"X-Frame-Age": f"{max(time.monotonic() - shot.time_s, 0):.3f}"}
        Image.fromarray(shot.levels if plain else shot.draw()).save(jpeg, "JPEG", quality=85)
        return Response(jpeg.getvalue(), headers=age, media_type="image/jpeg")

    @router.get("/tracks")
    def tracks() -> list[Record]:
        """The newest `track_update` of each live track that has alerted, with its age in seconds as `age_s`."""
        return [it | {"age_s": round(max(time.time() - it["time"], 0), 1)} for it in service.live_tracks()]

    @router.get("/zones")
    def zones(
        camera: Annotated[Camera, Depends(find)], response: Response, configured: bool = False
    ) -> tuple[Zone, ...]:
        """The zones in use, or if `configured` those of the site file, with an ETag."""
        found = camera.settings.zones if configured else camera.zones
        response.headers["ETag"] = _etag(found)
        return found

    @router.put("/zones", responses={412: {"description": "The zones have changed since that ETag"}})
    def set_zones(
        camera: Annotated[Camera, Depends(find)],
        zones: Annotated[Zones, Body()],
        response: Response,
        if_match: Annotated[str, Header()] = "*",
    ) -> tuple[Zone, ...]:
        """Replace the zones, at once and across restarts, until the site file's are changed."""
        with editing:
            # A proxy that compresses may have added to the tag.
            if if_match != "*" and _etag(camera.zones).strip('"') not in if_match:
                raise HTTPException(412, "someone else has changed this camera's zones meanwhile")
            service.set_zones(camera, zones)
        response.headers["ETag"] = _etag(zones)
        return zones

    return router


def _etag(zones: tuple[Zone, ...]) -> str:
    text = "".join(zone.model_dump_json() for zone in zones)
    return f'"{hashlib.sha256(text.encode()).hexdigest()[:32]}"'


def _refused(service: Service) -> APIRouter:
    router = APIRouter(prefix="/api/refused")

    def find(receiver: str) -> DeliveryWorker:
        if receiver not in service.deliveries:
            raise HTTPException(404, "no receiver has this name")
        return service.deliveries[receiver]

    @router.get("")
    def refused(worker: Annotated[DeliveryWorker, Depends(find)], limit: Limit = 20) -> list[Record]:
        """The events that a receiver refused, newest first, each as `record` with its `reason`."""
        return service.store.refused(worker.name, limit)

    @router.post("/resend")
    def resend(worker: Annotated[DeliveryWorker, Depends(find)]) -> dict[str, int]:
        """Put them all back in its outbox."""
        return {"events": worker.resend()}

    @router.delete("")
    def discard(worker: Annotated[DeliveryWorker, Depends(find)]) -> dict[str, int]:
        """Give up sending them. They stay among the stored events."""
        return {"events": worker.discard()}

    return router


def _detection(service: Service) -> APIRouter:
    router, detector, turn = APIRouter(), cache(service.new_detector), asyncio.Lock()

    def detect_in(data: bytes) -> Record:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "upload")
            path.write_bytes(data)
            try:
                pages = read_pages(path)
                pixels = next(pages)
                if next(pages, None) is not None:
                    raise InputError("the image has several pages; send one at a time")
                return result_line("upload", Frame(pixels, 0, None), detector()(pixels))
            except InputError as error:
                raise HTTPException(422, str(error).removeprefix(f"{path}: ")) from None

    @router.post("/detect", openapi_extra={"requestBody": {"required": True, "content": _UPLOAD}})
    async def detect(request: Request) -> Record:
        """Detect in one image, sent as the body or as a form's file. The answer is a line of `irdrone detect`."""
        if request.headers.get("content-type", "").startswith("multipart/form-data"):
            async with request.form(max_files=1) as form:
                data = b"".join([await part.read() for part in form.values() if isinstance(part, UploadFile)])
        else:
            data = await request.body()
        async with turn:  # Uploads take one core at most from the cameras.
            return await asyncio.to_thread(detect_in, data)

    return router
