"""The newest frame of a camera, or of a file that is played in real time."""

import json
import os
import re
import ssl
import subprocess
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import IO

import numpy as np

from irdrone.media.addresses import Address

_START_S = 30.0  # For the decoding process to load its libraries on a busy machine.
_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_LOG_LEVEL": "SILENT",
    "OPENCV_FFMPEG_LOGLEVEL": "48",
    "OPENCV_FFMPEG_SKIP_LOG_CALLBACK": "1",  # OpenCV's callback would keep FFmpeg's messages in a buffer.
}
_TCP, _UDP = "tcp", "udp+udp_multicast"


@dataclass(frozen=True, eq=False)
class LiveFrame:
    """Times are those of `time.monotonic`.

    Attributes:
        pixels: (H, W) grey at the source's depth, or (H, W, 3) RGB where colour was asked for.
        index: counts all frames received, from 0.
        time_s: when it arrived, less the network's jitter.
        decoded_s: when it left the decoder.
    """

    pixels: np.ndarray
    index: int
    time_s: float
    decoded_s: float


@dataclass(frozen=True)
class Outage:
    """No frames are coming. It is repeated for as long as that lasts."""

    reason: str


@dataclass(frozen=True)
class End:
    """A file has been played to its end, or as far as it could be read."""

    error: str | None


class _TransportRefused(Exception):
    """An RTSP camera has to be asked for the other transport, which takes a new process."""


class LiveSource:
    """Reads a source in a process of its own, which is replaced if it dies or hangs. One thread calls `take`.

    Attributes:
        received: how many frames were decoded.
        skipped: how many of them gave way to a newer one before they were taken.
    """

    def __init__(self, address: Address, timeout_s: float = 5.0, *, loop: bool = False, colour: bool = False) -> None:
        self._settings = {"address": asdict(address), "timeout_s": timeout_s, "loop": loop, "colour": colour}
        self._address, self._timeout_s = address, timeout_s
        self._transport = _TCP  # It loses no packets.
        self._changed = threading.Condition()
        self._waiting: deque[LiveFrame | Outage | End] = deque(maxlen=8)
        self._closed = threading.Event()
        self._process: subprocess.Popen[bytes] | None = None
        self._expect(_START_S)
        self.received = self.skipped = 0
        self._thread = threading.Thread(target=self._run, name="source", daemon=True)
        self._thread.start()

    def take(self, wait_s: float) -> LiveFrame | Outage | End | None:
        """What happened next, or None after `wait_s`. Of a run of frames, only the newest is given."""
        with self._changed:
            if self._changed.wait_for(lambda: self._waiting, wait_s):
                return self._waiting.popleft()
            late_s = time.monotonic() - self._due_s
            if late_s > 2 * self._timeout_s and self._process:  # Its own time-outs have failed.
                self._process.kill()
            return Outage(f"no frame came for {self._timeout_s:g} s") if late_s > 0 else None

    def close(self) -> None:
        with self._changed:
            self._closed.set()
            if self._process:
                self._process.kill()
        self._thread.join(5)

    def _expect(self, pause_s: float = 0) -> None:
        self._due_s = time.monotonic() + pause_s + self._timeout_s

    def _put(self, item: LiveFrame | Outage | End) -> None:
        with self._changed:
            if self._waiting and type(self._waiting[-1]) is type(item):
                self.skipped += isinstance(self._waiting.pop(), LiveFrame)
            self._waiting.append(item)
            self._changed.notify()

    def _run(self) -> None:
        while True:
            try:
                if self._decode():
                    return
                reason = "the decoder stopped, and is started again"
            except _TransportRefused:
                self._transport = _UDP if self._transport == _TCP else _TCP
                if self._transport == _UDP:
                    continue
                reason = "the camera offers its stream neither over TCP nor over UDP"
            except OSError as error:
                reason = f"the decoder cannot be started: {error.strerror}"
            except ValueError:
                reason = "the decoder's output is garbled"
            if self._closed.is_set():
                return
            self._put(Outage(reason))
            if self._closed.wait(1):
                return

    def _decode(self) -> bool:
        """Run one process for as long as it lasts, and return whether it reached the end of a file."""
        options = {"OPENCV_FFMPEG_CAPTURE_OPTIONS": self._stream_options()} if self._address.kind == "stream" else {}
        # FFmpeg would hand a camera's login to any proxy that the environment names.
        inherited = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
        environment = options | inherited | _ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(sys.path)}
        self._expect(_START_S)
        with subprocess.Popen(
            [sys.executable, "-P", "-m", "irdrone.media.decoder"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=environment,
            start_new_session=True,
        ) as process:
            assert process.stdin and process.stdout
            try:
                with self._changed:
                    self._process = process
                    if self._closed.is_set():
                        return False
                _widen(process.stdout)
                process.stdin.write(json.dumps(self._settings).encode() + b"\n")  # Any user could read an argument.
                process.stdin.flush()
                return self._read(process.stdout)
            finally:
                process.kill()

    def _stream_options(self) -> str:
        options = {
            "rtsp_transport": self._transport,
            "allowed_media_types": "video",
            "fpsprobesize": "0",  # By default FFmpeg would study the stream for seconds before giving its first frame.
            "analyzeduration": "500000",
            "tls_verify": "1",
            "ca_file": self._address.ca_file or ssl.get_default_verify_paths().cafile,  # OpenCV's wheel knows of none.
            "verifyhost": self._address.server_name,
        }
        escaped = {name: re.sub(r"[\\';|\s]", r"\\\g<0>", value) for name, value in options.items() if value}
        return "|".join(f"{name};{value}" for name, value in escaped.items())

    def _read(self, pipe: IO[bytes]) -> bool:
        while (line := pipe.readline()).endswith(b"\n"):
            message = json.loads(line)
            self._expect(message.get("pause_s", 0))
            if "shape" in message:
                pixels = np.empty(message["shape"], message["dtype"])
                if pipe.readinto(pixels.data) < pixels.nbytes:  # type: ignore[attr-defined]
                    break
                self.received += 1
                self._put(LiveFrame(pixels, self.received - 1, message["time_s"], message["decoded_s"]))
            elif "failed" in message:
                self._put(Outage(message["failed"]))
            elif "transport_refused" in message:
                raise _TransportRefused
            elif "ended" in message:
                self._put(End(message["ended"]))
                return True
        return False


def _widen(pipe: IO[bytes]) -> None:
    """Let a frame pass in one piece, where the system allows it."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1 << 20)
