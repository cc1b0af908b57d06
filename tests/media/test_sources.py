import os
from pathlib import Path

import numpy as np
import pytest

from irdrone.core.errors import InputError, UsageError
from irdrone.media.images import write_image
from irdrone.media.sources import find_sources, is_video, read_frames
from irdrone.media.video import WebmWriter


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def touch(*names):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()


def found(*sources, exclude=None):
    return [path.as_posix() for path in find_sources(sources, exclude and Path(exclude))]


def test_a_folder_gives_its_visible_media_in_natural_order():
    wanted = ["in/2.PNG", "in/10.jpg", "in/a2/1.tif", "in/A10/1.Mp4", "in/кадр².bmp"]
    touch(*wanted, "in/notes.txt", "in/._2.PNG", "in/.hidden/1.png")
    assert found("in") == found("in/*") == found("in/**") == wanted


def test_numbered_frames_come_in_order():
    names = [f"frame{number}.png" for number in np.unique(np.random.default_rng(0).integers(0, 3000, 60))]
    touch(*names)
    assert found(".") == found("frame*") == names


def test_sources_keep_their_order_and_each_file_comes_once(tmp_path):
    touch("in/a.png", "in/b.png", ".hidden.dat")
    assert found("in/b.png", "in", tmp_path / "in/a.png", ".hidden.dat") == ["in/b.png", "in/a.png", ".hidden.dat"]


def test_an_empty_name_is_not_the_current_folder():
    touch("a.png")
    with pytest.raises(UsageError, match="empty"):
        found("a.png", "")


def test_an_existing_path_is_not_a_pattern():
    touch("a[1].png", "a1.png", "flight [2]/x.png")
    assert found("a[1].png", "flight [2]/*.png") == ["a[1].png", "flight [2]/x.png"]
    assert found("a[0-9].png") == ["a1.png"]


def test_the_output_folder_is_skipped_unless_asked_for():
    touch("a.png", "out/a.png", "out/deep/b.png", "outside/c.png")
    assert found(".", exclude="out") == found("**/*.png", exclude="out") == ["a.png", "outside/c.png"]
    assert found("out", exclude="out") == found("out/**/*.png", exclude="out") == ["out/a.png", "out/deep/b.png"]
    assert found("outside", exclude=".") == ["outside/c.png"]


@pytest.mark.skipif(os.name != "posix", reason="needs symbolic links and named pipes")
def test_links_are_followed_once_and_pipes_are_not_opened():
    touch("in/a.png", "other/b.png")
    Path("in/loop").symlink_to("..")
    assert found("in") == ["in/a.png", "in/loop/other/b.png"]
    os.mkfifo("pipe.png")
    with pytest.raises(InputError, match="not a regular file"):
        list(read_frames("pipe.png"))


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("missing.png", "no such file or directory"),
        ("missing.mp4", "no such file or directory"),
        ("bare", "the folder holds no images or videos"),
        ("*.tif", "no such file, and no image or video matches it as a pattern"),
        ("empty.mkv", "the file is empty"),
        ("bare/notes.txt", "not a PNG, TIFF, JPEG, BMP, PGM or FFF image"),
    ],
)
def test_a_source_that_gives_nothing_is_reported_in_its_turn(source, cause):
    touch("a.png", "empty.mkv", "bare/notes.txt")
    Path("bare/notes.txt").write_text("some notes")
    assert found(source, "a.png") == [source, "a.png"]
    with pytest.raises(InputError) as caught:
        list(read_frames(Path(source)))
    assert str(caught.value) == f"{Path(source)}: {cause}"


def test_images_and_videos_both_give_frames():
    write_image("a.png", np.full((4, 6), 9000, np.uint16))
    with WebmWriter("a.WEBM", 4) as writer:
        for _ in range(2):
            writer.write(np.zeros((4, 6, 3), np.uint8))
    assert (is_video("a.png"), is_video("a.WEBM")) == (False, True)
    assert [(frame.index, frame.time_s, frame.pixels.max()) for frame in read_frames("a.png")] == [(0, None, 9000)]
    assert [(frame.index, frame.time_s) for frame in read_frames("a.WEBM")] == [(0, 0), (1, 0.25)]


def test_what_is_left_out_is_counted_and_named_except_labels_and_notes(capfd):
    recordings = ["in/a.dav", "in/b.h264", "in/c.SEQ", "in/d.csq", "in/e.fff", "in/f.mjpeg"]
    touch(*recordings, "in/a.txt", "in/labels.JSON", "in/README", "in/.hidden.ats")
    assert (found("in"), capfd.readouterr().err) == (recordings, "")
    touch("in/g.ats", "in/deep/h")
    for sources in (["in"], ["in/*"], ["in", "in/**"]):
        assert found(*sources) == recordings
        (line,) = capfd.readouterr().err.splitlines()
        assert line.startswith("warning: 2 files were left out")
        assert line.endswith(f"{Path('in/deep/h')}, {Path('in/g.ats')}")
    touch(*(f"in/x{number}.npy" for number in range(50)))
    found("in")
    assert capfd.readouterr().err.endswith("x17.npy, 32 more (.npy)\n")
