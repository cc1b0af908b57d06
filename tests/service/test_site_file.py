"""What is checked at the start."""

import re
import socket
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from service.rig import free_port

import irdrone
from irdrone.service import run
from irdrone.service.site_file import make_site, read_site
from irdrone.service.store import Store

URL = f"rtsp://admin:hunter2@127.0.0.1:{free_port()}/live"
CAMERA = f"[[camera]]\nsource = '{URL}'\n"
PLACED = f"{CAMERA}latitude = 50\nlongitude = 8\n"
HOOK = f"{CAMERA}[[webhook]]\nurl = 'http://127.0.0.1'\n"
ZONE = f"{CAMERA}[[camera.zone]]\nkind = 'watch'\n"


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("IRDRONE_TOKEN", raising=False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "camera: is missing"),
        (f"[[camera]]\nsorce = '{URL}'", "camera 1: unknown key 'sorce'; did you mean 'source'?"),
        (f"[[camera]]\nurl = '{URL}'", "did you mean 'source'?"),
        (f"[[cameras]]\nsource = '{URL}'", "did you mean 'camera'?"),
        (f"[camera]\nsource = '{URL}'", "tables that each start with [[camera]]"),
        (f"{CAMERA}{CAMERA}fov = 30", "camera 2: unknown key 'fov'; did you mean 'fov_deg'?"),
        (f"{CAMERA}heartbeat_s = 3", "it belongs at the top"),
        (f"quota_gb = 3\n{CAMERA}", "it belongs under storage"),
        (f"{CAMERA}[storage]\nqouta_gb = 3", "storage: unknown key 'qouta_gb'; did you mean 'quota_gb'?"),
        (f"{CAMERA}fov_deg = 30", "needs both fov_deg and heading_deg"),
        (f"{CAMERA}ca_file = 'site.toml'", "need a source that starts with rtsps:// or https://"),
        (f"{CAMERA.replace('rtsp', 'rtsps')}ca_file = 'absent.pem'", "is not a readable file of PEM certificates"),
        (f"{CAMERA}timeout_s = nan", "timeout_s: should be a finite number"),
        (f"{CAMERA}timeout_s = true", "timeout_s: should be a valid number"),
        (f"{CAMERA}name = 'a'\n{CAMERA}name = 'a'", "two cameras are named 'a'"),
        (f'{CAMERA}name = "a\\nb"', "control characters"),
        (f"{CAMERA}username = 'me'", "given twice"),
        (f"{CAMERA}username = '${{NOT_SET_ANYWHERE}}'", "NOT_SET_ANYWHERE is not set"),
        (f"{ZONE}points = [[0, 0], [640, 0], [640, 512]]", "zone 1, points 2 1: should be a share"),
        (f"{ZONE}points = [[0, 0], [0.5, 0.5], [1, 1]]", "on one line"),
        (f"{ZONE}points = [[0, 0], [1, 1]]", "needs at least 3"),
        ("[[camera]]\nsource = 'rtsp://admin:hunter2/3@127.0.0.1/x'", "write / as %2F"),
        ("[[camera]]\nsource = 'rtsp://admin:12#hunter2@127.0.0.1/x'", "an @ after its host"),
        ("[[camera]]\nsource = 'admin:hunter2@127.0.0.1/x'", "the source is not a file"),
        ("[[camera]]\nsource = 'ftp://admin:hunter2@127.0.0.1/x'", "must start with rtsp://"),
        (f"[[camera]]\nsource = {URL}", "not valid TOML: Invalid value (at line 2"),
        ("[[camera]]\nsource = '127.0.0.1/admin:hunter2/x'", "the source is not a file"),
        pytest.param(f"[[camera]]\nsource = 'admin:hunter2@{'x' * 300}'", "the source is not a file", id="long"),
        ("[[camera]]\nsource = '~no-such-user/a.mp4'", "is not a file"),
        ('[[camera]]\nsource = "C:\\Users\\a.mp4"', "column 15); put text that has a backslash in 'single quotes'"),
        (f'{CAMERA}[storage]\nfolder = "D:\\temp"', "in 'single quotes'"),
        (f"[[camera]]\nsource = \u201c{URL}\u201d", "curly quotes"),
        (f"[[camera]]\nsource\xa0= '{URL}'", "no-break space"),
        (f"{CAMERA}password = 123456", "password: should be text, in quotes"),
        (f"{CAMERA}[storage]\nfolder = '${{STATE}}'", "folder: takes no environment variable"),
        (f"{CAMERA}[mqtt]\nhost = '127.0.0.1'", "unknown key 'host'; did you mean 'url'?"),
        (f"{CAMERA}[[webhook]]\nurl = 'http://127.0.0.1'\nheaders.'Key: hunter2' = ''", "a header's name"),
        (f"{CAMERA}[web]\nhost = '0.0.0.0'", "needs a token"),
        (f"{CAMERA}[web]\nhostnames = ['proxied.example']", "needs a token"),
        (f"{CAMERA}[web]\ntoken = 'hunter2'", "16 or more"),
        (f"{CAMERA}[mqtt]\nurl = 'mqtt://127.0.0.1'\ntopic = 'a/#'", "must not hold"),
        (f"{CAMERA}[[webhook]]\nurl = 'http://127.0.0.1'\nevents = ['alerts']", "should be 'alert', "),
        (f"{CAMERA}[[webhook]]\nurl = 'http://127.0.0.1'\nheaders.A = \"hunter2\\nB: c\"", "one line of ASCII"),
        (f"{CAMERA}[[webhook]]\nurl = 'http://127.0.0.1'\nproxy = 'socks5://me:hunter2@127.0.0.1'", "proxy: the URL"),
        (f"{CAMERA}lat = 50", "did you mean 'latitude'?"),
        (f"{CAMERA}latitude = 50", "needs both latitude and longitude"),
        (f"{CAMERA}latitude = 120\nlongitude = 30", "latitude: should be less than or equal to 90"),
        (f"{PLACED}{PLACED}altitude_m = 0", "altitude_m for every camera that has a position"),
        (f"{CAMERA}[[cot]]\nurl = 'tcp://127.0.0.1'", "cot needs a camera with a latitude"),
        (f"{PLACED}[[cot]]\nurl = 'udp://127.0.0.1'", "must start with tcp:// or tls://"),
        (f"{PLACED}[[cot]]\nurl = 'tcp://me:hunter2@127.0.0.1'", "only a host and a port"),
        (f"{PLACED}[[cot]]\nurl = 'tcp://127.0.0.1'\nca_file = 'a'", "starts with tls://"),
        (f"{PLACED}[[cot]]\nurl = 'tls://127.0.0.1'\ncert_file = 'a'\npassword = 'hunter2'", "not a readable PEM"),
        (f"{CAMERA}[mqtt]\nurl = 'mqtt://127.0.0.1'\nhome_assistant = true\nown_status = false", "needs own_status"),
        (f"{CAMERA}[web]\nurl = 'https://drones.example/?token=hunter2'", "no login and no query"),
        (f"{CAMERA}[web]\nurl = 'https://drones.example'", "needs a token"),
        (HOOK + "body.text = 'hunter2 {sorce}'", "unknown field {sorce}; did you mean {source}?"),
        (HOOK + "body.text = '{{ source }}'", "single braces"),
        (HOOK + "body = '{\"hunter2\": {confidence}}'", "body is not JSON"),
        (HOOK + "body.day = 2027-01-01", "put it in quotes"),
        (HOOK + "body.a = 'b'\nheaders.Content-Type = 'text/plain'", "body must be text"),
        (CAMERA + "[[webhook]]\nurl = 'http://127.0.0.1'\n" * 2, "two receivers are named 'webhook'"),
        (f"version = 2\nnew = 1\n{CAMERA}", "version 2 needs a newer irdrone"),
        pytest.param(CAMERA * 65, "at most 64", id="many"),
        pytest.param("#" * 1_000_001, "at most 1,000,000 bytes", id="large"),
    ],
    # The port varies.
    ids=lambda value: value.replace(URL.removeprefix("rtsp"), "URL") if isinstance(value, str) else None,
)
def test_a_wrong_site_file_is_refused_in_one_line_without_its_password(cli, text, message):
    Path("site.toml").write_text(text, encoding="utf-8")
    status, out, err = cli("watch", "--config", "site.toml")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err and "hunter2" not in err
    assert [path.name for path in Path().iterdir()] == ["site.toml"]


def test_the_documented_site_file_as_windows_saves_it(tmp_path, monkeypatch):
    text = re.search(r"```toml\n(.*?)```", (Path(__file__).parents[2] / "docs/watch.md").read_text("utf-8"), re.S)[1]
    for name in re.findall(r"\$\{(\w+)\}", text):
        monkeypatch.setenv(name, "a/long-enough-secret")
    (tmp_path / "etc").mkdir()
    (path := tmp_path / "etc/site.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    site = read_site(path, {"web": {"port": 9}, "storage": {"folder": "kept"}})
    assert (site.storage.folder, site.storage.quota_gb, site.web.port) == (tmp_path / "etc/kept", 20, 9)
    assert ":a%2Flong-enough-secret@" in site.cameras[0].address.target
    assert "enough-secret" not in repr(site) + repr(site.cameras[0].address)


def test_the_pages_public_address_is_one_of_its_names():
    web = {"url": "https://Drones.example", "token": "a-long-enough-token"}
    web = make_site({"camera": [{"source": URL}], "web": web}).web
    assert (web.url, web.hostnames) == ("https://Drones.example/", ("drones.example",))
    with pytest.raises(irdrone.UsageError, match="takes no path"):
        make_site({"camera": [{"source": URL}], "web": {"url": "https://drones.example/site"}})


def test_unnamed_cameras_get_distinct_names():
    sources = [f"rtsp://u:p@127.0.0.1/live?channel={number}" for number in (1, 2)] + [0]
    sources += ["rtsp://me:hunter2@127.0.0.1/me/hunter2/live", "http://127.0.0.1/me:hunter2/live"]
    names = make_site({"camera": [{"source": source} for source in sources]}).camera_names
    assert names == ["rtsp://127.0.0.1/live", "rtsp://127.0.0.1/live (2)", "0", "rtsp://127.0.0.1", "http://127.0.0.1"]


def test_a_name_may_hold_any_letter_or_space():
    name = "Tür\N{NO-BREAK SPACE}北 👩\N{ZERO WIDTH JOINER}🚀"
    assert make_site({"camera": [{"source": URL, "name": name}]}).camera_names == [name]


def test_wrong_calls(cli, monkeypatch):
    Path("notes.txt").write_text("mine")
    with socket.create_server(("127.0.0.1", 0)) as taken, Store(Path("busy")):
        for arguments, message in [
            ([], "give either"),
            ([URL, "--config", "site.toml"], "give either"),
            (["--config", "site.toml"], "No such file"),
            (["missing.mp4"], "'missing.mp4' is not a file"),
            ([URL, "--events", "notes.txt"], "left as it is"),
            ([URL, "--port", taken.getsockname()[1]], "already in use"),
            ([URL, "--webhook", "http://127.0.0.1:1", "--webhook", "http://127.0.0.1:2"], "once each"),
            ([URL, "--store", "busy"], "another irdrone watch"),
        ]:
            status, _, err = cli("watch", *arguments)
            assert status == 2 and message in err, err
    monkeypatch.setattr(run, "find_spec", lambda _: None)
    assert "serve extra" in cli("watch", URL, "--serve")[2]
    assert Path("notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("CREATE TABLE theirs (a)", "another program's database"),
        ("PRAGMA application_id = 1230128215; PRAGMA user_version = 3", "needs a newer irdrone"),
    ],
)
def test_a_database_that_cannot_be_used_is_left_alone(cli, script, message):
    path = Path("alerts.sqlite")
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)
    before = path.read_bytes()
    status, _, err = cli("watch", URL, "--store", ".")
    assert (status, message in err, path.read_bytes()) == (1, True, before)


@pytest.mark.parametrize(("name", "architecture"), [("bundled", "scout"), ("bundled-fast", "scout-fast")])
def test_a_bundled_model_is_named_and_not_a_path(name, architecture):
    site = make_site({"model": name, "camera": [{"source": URL}]})
    assert irdrone.Detector(site.model).card.architecture == architecture


def test_the_documented_receivers_and_positions(monkeypatch):
    docs = Path(__file__).parents[2] / "docs"
    text = "".join((docs / name).read_text("utf-8") for name in ("positions.md", "receivers.md"))
    Path("site.toml").write_text("".join(re.findall(r"```toml\n(.*?)```", text, re.S)), encoding="utf-8")
    for name in re.findall(r"\$\{(\w+)\}", text):
        monkeypatch.setenv(name, "http://127.0.0.1/secret")
    assert [it.name for it in read_site("site.toml").receivers] == ["Slack", "Discord", "Recorder", "mqtt", "cot"]
