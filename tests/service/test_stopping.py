"""Signals that come at awkward moments, and the events log that outlives the service."""

import os
import signal
import subprocess
import sys
import time

import cv2
import numpy as np
import pytest
from service.rig import PATIENCE_S, free_port

import irdrone
from irdrone.pipeline import pictures
from irdrone.pipeline.sinks import Lines
from irdrone.service.journal import EventsFile, Journal
from irdrone.service.store import Store

# The command, which gets a signal while it imports a module. A compiled module turns that into an ImportError.
SIGNALLED = """
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
module, number = sys.argv.pop(1), int(sys.argv.pop(1))

class Finder:
    def find_spec(self, name, *_):
        if name == module:
            try:
                signal.raise_signal(number)
            except BaseException as error:
                raise ImportError("initialization failed") from error

sys.meta_path.insert(0, Finder())
from irdrone.cli.main import main
main()
"""


@pytest.mark.parametrize(
    ("verb", "module", "number", "status"),
    [
        ("watch", "typer", signal.SIGTERM, 0),
        ("watch", "typer", signal.SIGINT, 0),
        ("watch", "numpy", signal.SIGTERM, 0),
        ("track", "numpy", signal.SIGTERM, 143),
        ("track", "typer", signal.SIGINT, 130),
    ],
)
def test_a_signal_during_start_up_ends_it_quietly(tmp_path, verb, module, number, status):
    command = [sys.executable, "-c", SIGNALLED, module, str(int(number)), verb, f"rtsp://127.0.0.1:{free_port()}/a"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, timeout=PATIENCE_S)
    assert (result.returncode, result.stderr) == (status, b"")


@pytest.fixture
def images(tmp_path):
    (tmp_path / "in").mkdir()
    for number in range(3):
        cv2.imwrite(str(tmp_path / f"in/{number}.png"), np.full((64, 64), 80, np.uint8))
    return tmp_path / "in"


@pytest.mark.parametrize("presses", [1, 2])
@pytest.mark.parametrize("moment", ["before saving", "after saving", "after reporting"])
def test_ctrl_c_leaves_one_picture_for_each_line(tmp_path, images, detector, monkeypatch, request, moment, presses):
    owner, name = (Lines, "write") if moment == "after reporting" else (pictures, "_save")
    original, calls, went_on = getattr(owner, name), [], []

    def interrupted(*arguments):
        calls.append(None)
        if moment != "before saving":
            original(*arguments)
        if len(calls) == 3:
            for _ in range(presses):
                signal.raise_signal(signal.SIGINT)
            went_on.append(True)
        if moment == "before saving":
            original(*arguments)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    monkeypatch.setattr(owner, name, interrupted)
    with pytest.raises(KeyboardInterrupt):
        irdrone.detect(images, detector, jsonl=tmp_path / "r.jsonl", out=tmp_path / "out")
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if presses == 1:
        assert len((tmp_path / "r.jsonl").read_text().splitlines()) == 3
        assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["0.png", "1.png", "2.png"]
    else:
        assert not went_on  # The second acts at once.


@pytest.mark.parametrize("start", ["", '{"event": "alert", "source": "a.mkv", "time": 0.4}\n'])
def test_track_leaves_the_log_of_watch_alone(tmp_path, images, cli, start):
    (log := tmp_path / "events.jsonl").write_text(start)
    for _ in range(2):  # As two runs of the service.
        with Store(tmp_path) as store:
            journal = Journal(store, {}, EventsFile(log, []), None)
            journal.publish("camera_lost", "gate")
            journal.finish(time.monotonic() + 30)
    before = log.read_text()
    status, _, err = cli("track", images, "--events", log)
    assert (status, log.read_text(), before.count("camera_lost")) == (2, before, 2) and "irdrone watch" in err
