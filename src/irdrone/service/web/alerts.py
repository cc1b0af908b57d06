"""The routes for alerts, their recordings, and acknowledging alarms."""

import re
import threading
import time
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Response
from fastapi.responses import FileResponse

from irdrone.service.archive import CLIP, SNAPSHOT
from irdrone.service.service import Service
from irdrone.service.store import Record

Limit = Annotated[int, Query(ge=1, le=500)]
_NAME_CHARACTERS = 48  # At four bytes each, a file's name stays under 255 bytes.


def alert_routes(service: Service) -> APIRouter:
    router, store, archive, marking = APIRouter(prefix="/api/alerts"), service.store, service.archive, threading.Lock()

    def find(alert_id: str) -> Record:
        if not (record := store.alert(alert_id)):
            raise HTTPException(404, "no alert has this id; it may be too old to have been kept")
        return record

    def described(record: Record) -> Record:
        details: Record = {"recording": archive.is_recording(record["id"]), "alarm": store.is_alarm(record["id"])}
        for key, name in (("snapshot", SNAPSHOT), ("clip", CLIP)):
            exists = (archive.alerts / record["id"] / name).is_file()
            details[key] = f"/api/alerts/{record['id']}/{name}" if exists else None
        return record | details

    @router.get("")
    def alerts(
        limit: Limit = 20,
        before: str | None = None,
        after: str | None = None,
        until: Annotated[float | None, Query(allow_inf_nan=False)] = None,
        camera: str | None = None,
        cautions: bool = False,
    ) -> list[Record]:
        """Alerts, newest first, with the paths of their files. `before` and `after` are ids, `until` a Unix time."""
        return [
            described(it) for it in store.alerts(limit, before, camera, after=after, until=until, cautions=cautions)
        ]

    @router.get("/{alert_id}")
    def one_alert(alert: Annotated[Record, Depends(find)]) -> Record:
        """An alert, as in the list."""
        return described(alert)

    @router.put("/{alert_id}/not-a-drone")
    def not_a_drone(alert: Annotated[Record, Depends(find)]) -> dict[str, int]:
        """Mark a false alert, acknowledge it, and save its frames as negatives for training."""
        if archive.is_recording(alert["id"]):
            raise HTTPException(409, "this alert is still being recorded; try again in a few seconds")
        with marking:
            saved = archive.save_negatives(alert["id"])
            store.mark(alert["id"], True)
        store.acknowledge(alert["id"])
        return {"negatives": saved}

    @router.delete("/{alert_id}/not-a-drone")
    def undo_not_a_drone(alert: Annotated[Record, Depends(find)]) -> dict[str, int]:
        """Take the mark back, and its negatives with it."""
        with marking:
            archive.withdraw_negatives(alert["id"])
            store.mark(alert["id"], False)
        return {"negatives": 0}

    @router.get("/{alert_id}/{name}", response_class=FileResponse)
    def file(
        alert: Annotated[Record, Depends(find)], name: Literal["snapshot.jpg", "clip.webm"], download: bool = False
    ) -> Response:
        """An alert's snapshot or clip. To `download`, it is named by its camera and time."""
        if not (path := archive.alerts / alert["id"] / name).is_file():
            raise HTTPException(404, "this file is not written yet, or the quota has removed it")
        return FileResponse(path, filename=_file_stem(alert) + path.suffix if download else None)

    return router


def alarm_routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/api/alarms")

    @router.get("")
    def alarms(limit: Limit = 20) -> dict[str, Any]:
        """The `count` of alerts and camera failures that nobody has acknowledged, and the `newest` of them."""
        count, newest = service.store.alarms(limit)
        return {"count": count, "newest": newest}

    @router.post("/{event_id}/acknowledge")
    def acknowledge(event_id: str, earlier: bool = False) -> dict[str, int]:
        """Acknowledge an event for all operators, and if `earlier` all before it. Counts those that were waiting."""
        return {"acknowledged": service.store.acknowledge(event_id, earlier=earlier)}

    return router


def _file_stem(alert: Record) -> str:
    camera = "-".join(re.findall(r"\w+", alert["source"]))[:_NAME_CHARACTERS] or "camera"
    return f"{camera}_{time.strftime('%Y-%m-%d_%H-%M-%S', time.gmtime(alert['time']))}_UTC"
