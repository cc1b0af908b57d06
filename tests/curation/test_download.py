import hashlib
import json
import re
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import pytest

from irdrone.curation.download import SOURCES, download_dataset

SHARED = Path(__file__).resolve().parents[3] / "shared" / "data"
FRAME, LABELS = "sky/coco格式/sky2coco/train2017/7.jpg", "sky/coco格式/sky2coco/annotations/instances_train2017.json"
FILES = {FRAME: bytes(range(256)) * 40, LABELS: b"{}", "sky/coco格式/sky2coco/visualization/7.jpg": b"unwanted"}


class Publisher(BaseHTTPRequestHandler):
    """GitHub's tree API and raw files, with the faults that the server's attributes ask for."""

    def do_GET(self):
        source, server, status = SOURCES["sidd"], self.server, 200
        if self.path == f"/repos/{source.repository}/git/trees/{source.commit}?recursive=1":
            tree = [
                {
                    "path": path,
                    "mode": "100644",
                    "size": len(data),
                    "sha": hashlib.sha1(f"blob {len(data)}\0".encode() + data).hexdigest(),
                }
                for path, data in server.listed.items()
            ]
            body = json.dumps({"tree": [{"path": "sky", "mode": "040000"}, *tree], "truncated": False}).encode()
        else:
            path = unquote(self.path).removeprefix(f"/{source.repository}/{source.commit}/")
            server.asked.append((path, self.headers["Range"]))
            if path not in server.served:
                self.send_error(404)
                return
            body = server.served[path]
            if self.headers["Range"] and server.ranges:
                status, body = 206, body[int(self.headers["Range"][6:-1]) :]
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: server.cut_at])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Publisher) as server:
        server.listed, server.served = dict(FILES), dict(FILES)
        server.asked, server.ranges, server.cut_at = [], True, None
        host = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setitem(SOURCES, "sidd", replace(SOURCES["sidd"], files=2, api=host, raw=host))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def saved():
    return {path.relative_to("sidd").as_posix(): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_terms_come_first_and_a_second_run_fetches_nothing(server, data_verb):
    status, _, messages = data_verb("download", "sidd")
    assert status == 0 and "state no licence" in messages.splitlines()[1]
    assert saved() == {FRAME: FILES[FRAME], LABELS: b"{}"}
    assert download_dataset("sidd").fetched == 0 and len(server.asked) == 2


@pytest.mark.parametrize("ranges", [True, False])
def test_a_broken_transfer_resumes(server, data_verb, ranges):
    server.cut_at, server.ranges = 4000, ranges
    status, _, messages = data_verb("download", "sidd")
    assert status == 1 and "again to resume" in messages and FRAME not in saved()
    server.cut_at = None
    download_dataset("sidd")
    assert (FRAME, "bytes=4000-") in server.asked
    assert saved() == {FRAME: FILES[FRAME], LABELS: b"{}"}


@pytest.mark.parametrize("wrong", [FILES[FRAME][::-1], FILES[FRAME] * 2], ids=["changed", "longer"])
def test_a_wrong_file_is_discarded(server, data_verb, wrong):
    server.served[FRAME] = wrong
    status, _, messages = data_verb("download", "sidd")
    assert status == 1 and "checksum" in messages and set(saved()) <= {LABELS}


def test_a_changed_file_is_not_overwritten(server, data_verb):
    download_dataset("sidd")
    Path("sidd", LABELS).write_text("my corrections")
    status, _, messages = data_verb("download", "sidd")
    assert status == 1 and "not overwritten" in messages and saved()[LABELS] == b"my corrections"


def test_a_missing_file_or_short_listing_is_an_error(server, data_verb):
    del server.served[FRAME]
    status, _, messages = data_verb("download", "sidd")
    assert status == 1 and "404" in messages
    del server.listed[FRAME]
    status, _, messages = data_verb("download", "sidd")
    assert status == 1 and "where 2 are expected" in messages


@pytest.mark.parametrize("top", ["..", "..\\up", "C:", "linked"])
def test_paths_stay_inside_the_folder(server, data_verb, top):
    Path("sidd").mkdir()
    Path("elsewhere").mkdir()
    Path("sidd/linked").symlink_to(Path("elsewhere").resolve())
    server.listed[FRAME.replace("sky", top, 1)] = server.listed.pop(FRAME)
    status, _, messages = data_verb("download", "sidd")
    assert status == 1 and "plain file inside" in messages and server.asked == [] and saved() == {}


def test_an_unknown_name_is_a_wrong_call(data_verb):
    status, _, messages = data_verb("download", "coco")
    assert status == 2 and "sidd and halmstad" in messages


@pytest.mark.skipif(not (SHARED / "sidd").is_dir(), reason="SIDD is not beside the repository")
def test_the_pattern_fits_sidd_as_published():
    names = [path.relative_to(SHARED / "sidd").as_posix() for path in (SHARED / "sidd").rglob("*")]
    assert sum(bool(re.fullmatch(SOURCES["sidd"].wanted, name)) for name in names) == SOURCES["sidd"].files
