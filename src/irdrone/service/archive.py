"""Each alert's snapshot, clip and unmarked frames, written off the detection path and kept under a quota."""

import re
import shutil
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from irdrone.core.errors import IrdroneError
from irdrone.core.files import replacing
from irdrone.media.images import write_image
from irdrone.media.webm import WebmWriter
from irdrone.service.database import unless_full
from irdrone.service.footage import Clip, Shot
from irdrone.service.journal import Journal
from irdrone.service.negatives import frames_of
from irdrone.service.site import StorageSettings
from irdrone.service.worker import Worker

SNAPSHOT, CLIP = "snapshot.jpg", "clip.webm"
ALERT_ID = "[0-9a-f]{32}"
_RESERVE_BYTES = 32_000_000  # Left free for the database.
_MOST_WAITING_BYTES = 512_000_000
_CHECKS_APART_S, _PROBE_BYTES = 5.0, 1_000_000
_BEHIND = "alerts come faster than they can be recorded"


class Archive:
    """When the quota is passed, the files of the oldest alerts are deleted. Saved negatives never are."""

    def __init__(self, settings: StorageSettings, database: Path, journal: Journal) -> None:
        self._settings, self._database, self._journal = settings, database, journal
        self.alerts, self.negatives = settings.folder / "alerts", settings.folder / "negatives"
        self._withdrawn = settings.folder / "withdrawn"
        with unless_full():
            self.alerts.mkdir(parents=True, exist_ok=True)
        self._lock, self._waiting_lock = threading.Lock(), threading.Lock()
        self._recording: set[str] = set()
        self._waiting: set[Clip] = set()
        self._hurry = threading.Event()
        ours = [path for path in self.alerts.glob("*") if re.fullmatch(ALERT_ID, path.name) and path.is_dir()]
        self._bytes = {path: _size(path) for path in sorted(ours, key=lambda path: path.stat().st_mtime)}
        for path in ours:
            for scratch in path.glob(".partial-*"):  # What a kill left.
                scratch.unlink()
        self.used_bytes, self._check_s = 0, 0.0
        self._keep_quota()
        self._snapshots, self._clips = Worker("saving a snapshot", 200), Worker("saving a clip", 200)

    def add_snapshot(self, alert_id: str, track_id: int, shot: Shot) -> None:
        """Begin an alert's recording, which `add_clip` must end."""

        def write(folder: Path) -> None:
            write_image(folder / SNAPSHOT, shot.draw(track_id))

        self._recording.add(alert_id)
        if not self._snapshots.submit(lambda: self._save("snapshots", alert_id, write)):
            self._journal.report("storage", "snapshots", _BEHIND)

    def add_clip(self, clip: Clip) -> None:
        def save() -> None:
            try:
                self._save("clips", clip.alert_id, lambda folder: self._write_clip(clip, folder))
            finally:
                with self._waiting_lock:
                    self._waiting.discard(clip)
                self._recording.discard(clip.alert_id)

        with self._waiting_lock:
            shots = {shot for other in self._waiting for shot in other.shots}
            if sum(shot.levels.nbytes for shot in shots) < _MOST_WAITING_BYTES and self._clips.submit(save):
                self._waiting.add(clip)
            else:
                self._recording.discard(clip.alert_id)
                self._journal.report("storage", "clips", _BEHIND)

    def check(self) -> None:
        """Find out, without waiting for the next alert, whether recording has become impossible or possible again."""
        if time.monotonic() >= self._check_s:
            self._check_s = time.monotonic() + _CHECKS_APART_S
            self._snapshots.submit_if_idle(self._probe)

    def is_recording(self, alert_id: str) -> bool:
        return alert_id in self._recording

    def save_negatives(self, alert_id: str) -> int:
        """Copy an alert's unmarked frames to where `irdrone train --negatives` can read them, and count them."""
        self.negatives.mkdir(exist_ok=True)
        with self._lock:
            for frame in (self.alerts / alert_id).glob("frame-*.png"):
                with replacing(self.negatives / f"{alert_id}-{frame.name}") as scratch:
                    shutil.copyfile(frame, scratch)
            for path in list(self._withdrawn.glob(f"{alert_id}-frame-*.png")):
                shutil.move(path, self.negatives / path.name)
            return len(self.negatives_of(alert_id))

    def withdraw_negatives(self, alert_id: str) -> None:
        """Take an alert's frames out of the negatives. One that has no other copy is kept, for `save_negatives`."""
        with self._lock:
            for path in self.negatives_of(alert_id):
                if (self.alerts / alert_id / path.name.removeprefix(f"{alert_id}-")).is_file():
                    path.unlink()
                else:
                    self._withdrawn.mkdir(exist_ok=True)
                    shutil.move(path, self._withdrawn / path.name)

    def negatives_of(self, alert_id: str) -> list[Path]:
        return list(self.negatives.glob(f"{alert_id}-frame-*.png"))

    def finish(self, deadline_s: float) -> None:
        self._hurry.set()
        self._snapshots.finish(deadline_s)
        self._clips.finish(deadline_s)

    def _write_clip(self, clip: Clip, folder: Path) -> None:
        for number, frame in enumerate(frames_of(clip), 1):
            write_image(folder / f"frame-{number}.png", frame)
        length_s = clip.shots[-1].time_s - clip.shots[0].time_s
        fps = (len(clip.shots) - 1) / length_s if length_s > 0 else self._settings.clip_fps
        with WebmWriter(folder / CLIP, fps) as writer:
            for shot in clip.shots:
                start_s = time.thread_time()
                writer.write(shot.draw(clip.track_id))
                self._hurry.wait(3 * (time.thread_time() - start_s))  # Encoding gets a quarter of a core.

    def _save(self, part: str, alert_id: str, write: Callable[[Path], None]) -> None:
        folder, reason = self.alerts / alert_id, None
        try:
            if not self._has_room():
                return
            folder.mkdir(parents=True, exist_ok=True)
            try:
                write(folder)
            finally:
                with self._lock:
                    self._bytes[folder] = _size(folder)
                    self._keep_quota()
        except (OSError, IrdroneError) as error:
            if isinstance(error, FileNotFoundError) and self.alerts.is_dir():
                return  # The quota took its folder meanwhile.
            reason = getattr(error, "strerror", None) or str(error)
        self._journal.report("storage", part, reason)

    def _has_room(self) -> bool:
        room = shutil.disk_usage(self._settings.folder).free >= _RESERVE_BYTES
        self._journal.report("storage", "disk", None if room else "the disk is full, so alerts are not recorded")
        return room

    def _probe(self) -> None:
        failing = [part for part in ("snapshots", "clips") if ("storage", part) in self._journal.faults]
        with suppress(OSError):
            if self._has_room() and failing and not self._recording:
                self.alerts.mkdir(exist_ok=True)
                with tempfile.TemporaryFile(dir=self.alerts) as file:
                    file.write(bytes(_PROBE_BYTES))
                for part in failing:
                    self._journal.report("storage", part, None)

    def _keep_quota(self) -> None:
        self.used_bytes = sum(self._bytes.values())
        with suppress(FileNotFoundError):  # The disk may have been too full for it.
            self.used_bytes += self._database.stat().st_size
        while self._bytes and self.used_bytes > self._settings.quota_gb * 1e9:
            oldest = next(iter(self._bytes))
            self.used_bytes -= self._bytes.pop(oldest)
            shutil.rmtree(oldest, ignore_errors=True)


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.glob("[!.]*"))
