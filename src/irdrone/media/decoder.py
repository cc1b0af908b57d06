"""The process that reads one live source, and reconnects to it for ever. `live.LiveSource` starts it.

FFmpeg can hang or crash on a bad stream, holds one lock for the whole process while it connects, and prints URLs with
their passwords. In a process of its own, none of that reaches the other cameras or the log.

Standard input brings one JSON line of settings, and its end stops the process. Standard output carries one JSON line
per message: `ready`, `failed`, `transport_refused`, `ended`, or a frame's `shape`, `dtype` and times, which its bytes
follow.
"""

import json
import os
import re
import signal
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any, BinaryIO

import cv2
import numpy as np

from irdrone.core.errors import InputError
from irdrone.core.input_rule import as_grey, check_size
from irdrone.media import usb
from irdrone.media.addresses import Address
from irdrone.media.reading import swap_red_and_blue
from irdrone.media.video import keep_depth, read_video, video_info

_FIRST_RETRY_S, _SLOWEST_RETRY_S = 0.25, 1.0
_REFUSED_RETRY_S = 30.0  # Cameras lock an account that keeps failing to log in.
_MOST_JITTER_S = 0.2
_BAD_FRAMES = 100  # A damaged packet looks like the end of the stream, so the end is believed only after this many.
# OpenCV scales every frame to the size of a connection's first, so only FFmpeg's log shows that a stream has changed.
_NEW_FORMAT = b"chosen by get_format"
_OPENING, _STREAMING = b"irdrone is opening\n", b"irdrone is streaming\n"  # Our own marks in that log.
_REOPENINGS_APART_S = 300.0
_ONE_PICTURE = "one picture came and then no more; this may be the address of a snapshot"
_REFUSED = "the camera refused the user name or password"
_TRANSPORT_REFUSED = "the camera refused the transport"
_UNTRUSTED = (
    "the camera's certificate is not trusted: it is self-signed, has expired or is for another name; "
    "see ca_file and server_name"
)
# FFmpeg's own words are never passed on. They only choose one of these.
_CAUSES = {
    rb"(failed:|error) 40[13]": _REFUSED,
    rb"(failed:|error) 404": "the camera has no stream at this path",
    rb"SETUP failed: (?!40[13])|Nonmatching transport": _TRANSPORT_REFUSED,
    rb"certificate.*(fail|match)|Unable to verify peer": _UNTRUSTED,
    rb"Connection refused": "the connection was refused",
    rb"Failed to resolve": "the host name is unknown",
    rb"No route to host|unreachable": "the host is unreachable",
}


class Decoder:
    def __init__(self, out: BinaryIO, address: Address, timeout_s: float, colour: bool) -> None:
        self._out, self._address, self._timeout_s, self._colour = out, address, timeout_s, colour
        self._cause: str | None = None
        self._reformatted, self._reopen_from_s = False, 0.0
        self._shape: tuple[int, ...] = ()
        self._gave_one_picture = False

    def listen(self, log: BinaryIO) -> None:
        streaming = False
        for line in log:
            if line.endswith((_OPENING, _STREAMING)):
                streaming, self._reformatted = line.endswith(_STREAMING), False
            elif streaming:
                self._reformatted |= _NEW_FORMAT in line
            else:
                self._cause = next((cause for words, cause in _CAUSES.items() if re.search(words, line)), self._cause)

    def play(self, loop: bool) -> None:
        """Send a file's frames, each when it is due."""
        try:
            step_s, due_s = 1 / video_info(self._address.target).fps, time.monotonic()
            while True:
                start_s = due_s
                for frame in read_video(self._address.target):
                    due_s = start_s + (frame.time_s or 0)
                    while (early_s := due_s - time.monotonic()) > 0:
                        time.sleep(min(early_s, 1))
                        if early_s > 1:
                            self.send(ready=True)
                    self._send_frame(frame.pixels, due_s)
                due_s += step_s
                if not loop:
                    return self.send(ended=None)
        except InputError as error:
            self.send(ended=str(error))

    def follow(self) -> None:
        """Send a camera's frames as they come."""
        retry_s = _FIRST_RETRY_S
        while True:
            self._cause = None
            try:
                frames, reopening = self._connection()
                if reopening:
                    continue
                time.sleep(0.05)  # For `listen` to catch up.
                reason = self._cause or "no video could be opened"
                if frames:
                    self._gave_one_picture = frames == 1
                    reason = _ONE_PICTURE if frames == 1 else "the stream stopped"
            except InputError as error:
                frames, reason = 0, str(error)
            if reason == _TRANSPORT_REFUSED:
                return self.send(transport_refused=True)
            retry_s = _FIRST_RETRY_S if frames > 1 else min(2 * retry_s, _SLOWEST_RETRY_S)
            pause_s = _REFUSED_RETRY_S if reason == _REFUSED else retry_s
            self.send(failed=reason, pause_s=pause_s)
            time.sleep(pause_s)

    def _connection(self) -> tuple[int, bool]:
        """Send one connection's frames. Return how many there were, and whether it was left for a change of format."""
        os.write(2, _OPENING)
        frames, time_s, last_stamp_s, old_shape, self._shape = 0, 0.0, 0.0, self._shape, ()
        for frames, (pixels, stamp_s) in enumerate(self._frames(), 1):
            now_s, step_s, last_stamp_s = time.monotonic(), stamp_s - last_stamp_s, stamp_s
            if frames == 1:
                os.write(2, _STREAMING)
                if pixels.shape == old_shape:  # The last reopening was in vain, and the next may be too.
                    self._reopen_from_s = now_s + _REOPENINGS_APART_S
            elif self._reformatted and now_s >= self._reopen_from_s:
                self._shape = pixels.shape
                return frames, True
            # The stream's own steps smooth out the network's jitter, as far as they agree with the clock.
            smooth = frames > 1 and step_s > 0
            time_s = min(max(time_s + step_s, now_s - _MOST_JITTER_S), now_s) if smooth else now_s
            if frames > 1 or not self._gave_one_picture:  # Or the camera would be restored and lost on every try.
                self._send_frame(pixels, time_s)
        return frames, False

    def send(self, pixels: np.ndarray | None = None, /, **message: Any) -> None:
        self._out.write(json.dumps(message).encode() + b"\n")
        if pixels is not None:
            self._out.write(pixels.data)
        self._out.flush()

    def _send_frame(self, pixels: np.ndarray, time_s: float) -> None:
        decoded_s = time.monotonic()
        pixels = np.ascontiguousarray(pixels if self._colour else as_grey(pixels))
        self.send(pixels, shape=pixels.shape, dtype=pixels.dtype.str, time_s=time_s, decoded_s=decoded_s)

    def _frames(self) -> Iterator[tuple[np.ndarray, float]]:
        device = self._address.kind == "device"
        capture = usb.open_device(self._address.target) if device else self._open_stream()
        try:
            failures, last_s = 0, time.monotonic()
            while capture.isOpened() and failures < _BAD_FRAMES:
                decoded, pixels = capture.read()
                if time.monotonic() - last_s >= self._timeout_s:
                    return  # On a time-out FFmpeg gives up a frame that it held back, which is no sign of life.
                failures = 0 if decoded else failures + 1
                if decoded:
                    check_size(pixels.shape[1], pixels.shape[0])
                    pixels = usb.sensor_pixels(capture, pixels) if device else swap_red_and_blue(pixels)
                    yield pixels, capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
                    last_s = time.monotonic()
        finally:
            capture.release()

    def _open_stream(self) -> cv2.VideoCapture:
        timeout_ms = round(1000 * self._timeout_s)
        timeouts = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, timeout_ms, cv2.CAP_PROP_READ_TIMEOUT_MSEC, timeout_ms]
        # Each further decoding thread would hold back one more frame.
        capture = cv2.VideoCapture(self._address.target, cv2.CAP_FFMPEG, [*timeouts, cv2.CAP_PROP_N_THREADS, 1])
        if capture.isOpened():
            keep_depth(capture)
        return capture


def _exit_with_parent() -> None:
    sys.stdin.read()
    os._exit(0)


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):  # Sent to a whole group, they would pass for a lost camera.
        signal.signal(number, signal.SIG_IGN)
    cv2.setNumThreads(1)
    settings = json.loads(sys.stdin.readline())
    address = Address(**settings["address"])
    decoder = Decoder(os.fdopen(os.dup(1), "wb"), address, settings["timeout_s"], settings["colour"])
    log, log_end = os.pipe()
    for stream in (1, 2):
        os.dup2(log_end, stream)
    threading.Thread(target=decoder.listen, args=[os.fdopen(log, "rb")], daemon=True).start()
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    decoder.send(ready=True)
    try:
        if address.kind == "file":
            decoder.play(settings["loop"])
        else:
            decoder.follow()
    finally:
        os._exit(0)  # An orderly exit would wait for the thread that holds standard input.


if __name__ == "__main__":
    main()
