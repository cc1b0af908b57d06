"""Tracking in files, with results as JSON Lines, events, MOT text and annotated videos."""

import math
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path
from shutil import copyfileobj
from typing import IO, Any

from irdrone.core.console import say
from irdrone.core.detections import Detections
from irdrone.core.errors import InputError, UsageError
from irdrone.core.files import replacing
from irdrone.core.input_rule import Prepared
from irdrone.inference.detector import Detector
from irdrone.inference.pool import DetectorPool
from irdrone.media.sources import is_clip
from irdrone.media.video import Frame
from irdrone.pipeline.files import FileJob, Sources, Summary
from irdrone.pipeline.read_ahead import ReadAhead
from irdrone.pipeline.sinks import Lines, OutputFolder, mot_rows
from irdrone.pipeline.tracker import Tracker
from irdrone.tracking.alerts import Event, checked_alert_conf

DEFAULT_FPS = 25.0


def track(
    sources: Sources,
    detector: Detector | str | Path | None = None,
    *,
    jsonl: str | Path | None = None,
    events: str | Path | None = None,
    out: str | Path | None = None,
    mot: str | Path | None = None,
    alert_conf: float | None = None,
    motion: bool = True,
    fps: float | None = None,
    on_event: Callable[[Path, Event], None] | None = None,
    on_error: Callable[[InputError], None] | None = None,
    **settings: Any,
) -> Summary:
    """Track in videos, folders and globs. Each video or TIFF stack is one clip, and so are the images of one folder.

    A file that cannot be read is recorded in the summary, and the others go on.

    Args:
        jsonl: a file, or `-` for standard output, that gets one line per frame.
        events: the same, for one line per event.
        out: a folder for annotated videos and images. No file in it is overwritten.
        mot: a folder for one MOT text file per clip that was read to its end.
        alert_conf: see `Tracker`, as for `motion`.
        fps: the rate of images, which have no timestamps; by default 25.
        settings: for a model, `Detector`'s `conf`, `runtime` and so on. A model is faster than a ready detector.
    """
    rate = DEFAULT_FPS if fps is None else fps
    check_fps(rate)
    if jsonl and events and str(jsonl) != "-" and Path(jsonl).resolve() == Path(events).resolve():
        raise UsageError(f"{events}: results and events need a file each")
    checked_alert_conf(alert_conf)
    pool = DetectorPool(detector, **settings)
    ready = pool.open()  # The other cores decode and draw.

    with FileJob(sources, jsonl, out, on_error, pool.count) as job:
        lines = job.enter_context(Lines(events, job.paths, "event")) if events else None
        folder = OutputFolder(Path(mot), job.paths) if mot else None

        def announce(source: Path, happened: Iterable[Event]) -> None:
            if lines:
                lines.begin()  # No events is a result too.
            for event in happened:
                job.summary.alerts += event.event == "alert"
                job.summary.cautions += event.event == "caution"
                if lines:
                    lines.write(event.to_record(str(source)))
                if on_event:
                    on_event(source, event)

        clips = defaultdict(list)
        for path in job.paths:
            clips[path if is_clip(path) else path.parent].append(path)
        files = job.read(list(chain(*clips.values())), ready.card.input_rule, lambda frame: frame)
        for paths in clips.values():
            with tempfile.TemporaryFile("w+", encoding="utf-8") as rows:
                tracker = Tracker(ready, alert_conf=alert_conf, motion=motion)
                clip = _Playback(tracker, rate, announce, rows if folder else None)
                whole = [clip.take(job, files, path) for path in paths]
                if clip.started:
                    announce(paths[-1], tracker.finish())
                if fps is None and clip.stills_with_target > 1 and not clip.alerts:
                    say(
                        f"warning: {paths[0].parent}: {clip.stills_with_target} images show a target, but no track "
                        f"alerted. They were taken to come {DEFAULT_FPS:g} a second; give their true rate with --fps"
                    )
                if folder and all(whole):
                    rows.seek(0)
                    with replacing(folder.free_name(paths[0], "", ".txt")) as scratch, scratch.open("w") as file:
                        copyfileobj(rows, file)
    return job.summary


def check_fps(fps: float) -> None:
    if not 0 < fps < math.inf:
        raise UsageError(f"the frame rate must be above 0, not {fps}")


class _Playback:
    """One tracker's way through a video, or through a run of images."""

    def __init__(
        self, tracker: Tracker, fps: float, announce: Callable[[Path, Iterable[Event]], None], rows: IO[str] | None
    ) -> None:
        self._tracker, self._fps, self._announce, self._rows = tracker, fps, announce, rows
        self._alerted: set[int] = set()
        self._frames = self.alerts = self.stills_with_target = 0
        self.started = False

    def take(self, job: FileJob, files: ReadAhead, path: Path) -> bool:
        """Track through a file, and say whether it was whole. A bad image keeps its place in time."""
        before = self._frames
        whole = job.run(path, files, self._analyse)
        self._frames = max(self._frames, before + 1)
        return whole

    def _analyse(self, path: Path, frame: Frame, prepared: Prepared) -> tuple[Frame, Detections, str]:
        time_s = round(self._frames / self._fps, 6) if frame.time_s is None else frame.time_s
        update = self._tracker.update(prepared, time_s)
        self._announce(path, update.events)
        for event in update.events:
            (self._alerted.add if event.event == "alert" else self._alerted.discard)(event.track_id)
            self.alerts += event.event == "alert"
        if frame.time_s is None:
            seen, detector = update.detections, self._tracker.detector
            sure = {
                name
                for name, confidence in zip(seen.labels, seen.confidence, strict=True)
                if confidence >= detector.conf
            }
            self.stills_with_target += not sure.isdisjoint(detector.card.alert_classes)
        if self._rows:
            self._rows.writelines(mot_rows(self._frames, update.found))
        self._frames, self.started = self._frames + 1, True
        alerts = "".join(f"   ALERT #{number}" for number in sorted(self._alerted))
        return Frame(frame.pixels, self._frames - 1, time_s), update.found, f"{time_s:.2f} s{alerts}"
