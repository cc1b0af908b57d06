"""What recorders write: bare streams, their makers' containers, deep samples and changes of size."""

import io
import json
import shutil
import struct
import subprocess
import sys
from contextlib import suppress
from unittest.mock import Mock

import cv2
import numpy as np
import pytest
from PIL import Image

from irdrone.core.errors import InputError
from irdrone.media import libav
from irdrone.media.images import read_image
from irdrone.media.sources import read_frames
from irdrone.media.video import read_video, video_info

pytestmark = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not installed")
needs_libav = pytest.mark.skipif(sys.platform == "win32", reason="OpenCV's FFmpeg cannot be called on Windows")
H264, H265 = "-c:v libx264 -preset ultrafast", "-c:v libx265 -preset ultrafast -x265-params log-level=0:pools=none"


def ffmpeg(arguments, data=b""):
    return subprocess.run(f"ffmpeg -v error {arguments}".split(), input=data, stdout=subprocess.PIPE, check=True).stdout


def stream(arguments, size="64x48", count=10):
    return ffmpeg(f"-f lavfi -i testsrc2=s={size}:r=10 -frames {count} {arguments} -")


def picture(index, kind="JPEG", size=(64, 48)):
    Image.new("L", size, 2 * index).save(file := io.BytesIO(), kind)
    return file.getvalue()


def dav(h264):
    """Dahua's container: each frame between a header with its time, and a trailer."""
    delimiter, data = b"\0\0\0\x01\x09", b""
    for index, frame in enumerate(h264.split(delimiter)[1:]):
        extension = b"" if index else bytes([0x80, 0, 64 // 8, 48 // 8, 0x81, 0, 8, 10])
        length, date = 24 + len(extension + delimiter + frame) + 8, 25 << 26 | 1 << 22 | 1 << 17 | index // 10
        data += struct.pack(
            "<4sB3xIIIHBx", b"DHAV", 0xFC + (not index), index, length, date, 100 * index, len(extension)
        )
        data += extension + delimiter + frame + struct.pack("<4sI", b"dhav", length)
    return data


@pytest.fixture
def saved(tmp_path):
    def save(name, data):
        (path := tmp_path / name).unlink(missing_ok=True)
        path.write_bytes(data)
        return path

    return save


@pytest.fixture(scope="module")
def recordings():
    h264 = stream(f"{H264} -x264-params aud=1 -f h264", count=20)
    return {
        "bare.h264": h264,
        "bare.H265": stream(f"{H265} -f hevc", count=20),
        "dahua.dav": dav(h264),
        "header.dav": b"DAHUA".ljust(1024, b"\0") + dav(h264),
        "hikvision.mp4": b"IMKH\1\1\0\0\2\0\0\1".ljust(40, b"\0") + stream(f"{H264} -f vob", count=20),
    }


def until_error(path):
    frames = []
    with pytest.raises(InputError) as caught:
        frames.extend(read_frames(path))
    return frames, str(caught.value)


@needs_libav
def test_recorders_files_are_read_with_their_times(saved, recordings):
    for name, data in recordings.items():
        path = saved(name, data)
        assert [frame.time_s for frame in read_frames(path)] == pytest.approx(np.arange(20) / 10), name
        assert video_info(path).fps == 10, name


@pytest.mark.parametrize("name", ["dahua.dav", "hikvision.mp4"])
def test_a_cut_is_reported_and_the_frames_before_it_are_kept(saved, recordings, name):
    data = recordings[name]
    frames, message = until_error(saved(name, data[: len(data) * 3 // 4 | 1]))
    assert len(frames) > 5
    assert message.endswith(f"the file is cut off (frames read: {len(frames)})")


def test_damage_raises_nothing_but_input_errors(saved, recordings):
    rng, frames = np.random.default_rng(0), []
    deep = stream(f"{H264} -pix_fmt yuv420p10le -f matroska")
    for name, original in [*recordings.items(), ("deep.mkv", deep), ("a.mjpeg", picture(1) * 3)] * 6:
        data = np.frombuffer(original, np.uint8).copy()
        data[rng.integers(0, len(data), 8)] = rng.integers(0, 256, 8)
        with suppress(InputError):
            frames.extend(read_frames(saved(name, data[: rng.integers(len(data) // 2, len(data))].tobytes())))
    assert frames
    assert all(frame.pixels.size for frame in frames)


@pytest.mark.parametrize("part", [b"%s", b"--frame\r\nContent-Type: image/jpeg\r\n\r\n%s\r\n"])
def test_mjpeg_gives_every_frame(saved, part):
    data = b"".join(part % picture(index) for index in range(90))
    frames = list(read_frames(saved("a.mjpeg", data)))
    assert [frame.pixels.flat[0] for frame in frames] == pytest.approx(range(0, 180, 2), abs=1)
    assert frames[-1].time_s == 89 / 25
    frames, message = until_error(saved("a.mjpg", data[:-12]))
    assert (len(frames) >= 89, "cut off" in message) == (True, True)


def test_mjpeg_past_the_pixel_limit_is_refused_before_ffmpeg(saved, monkeypatch):
    monkeypatch.delattr(cv2, "VideoCapture")
    data = picture(0).replace(struct.pack(">HH", 48, 64), struct.pack(">HH", 20000, 30000))
    assert "is over the limit" in until_error(saved("a.mjpeg", data))[1]


def test_a_recording_in_a_pictures_format_does_not_pass_for_one_picture(saved):
    first, *others = (Image.new("L", (8, 8), index) for index in range(3))
    first.save(animation := io.BytesIO(), "PNG", save_all=True, append_images=others)
    joined = (b"".join(picture(index, kind) for index in range(3)) for kind in ("JPEG", "PPM"))
    for data in (*joined, animation.getvalue()):
        frames, message = until_error(path := saved("capture", data))
        assert (len(frames), "only the first of its pictures was read" in message) == (1, True)
        assert read_image(path).max() == 0


@needs_libav
@pytest.mark.parametrize(
    ("layout", "bits", "codec"),
    [
        *((f"gray{bits}le", bits, "-c:v ffv1") for bits in (9, 10, 12)),
        ("gray16be", 16, "-c:v png"),
        ("yuv420p10le", 10, f"{H264} -qp 0"),
        ("yuv444p16le", 16, "-c:v ffv1"),
        ("gbrp12le", 12, "-c:v ffv1"),
        ("rgb48be", 16, "-c:v png"),
    ],
)
def test_deep_grey_is_exact(tmp_path, layout, bits, codec):
    counts = np.random.default_rng(bits).integers(0, 2**bits, (3, 20, 34), np.uint16)
    chroma = np.full((3, counts[0].size // 2 if "420" in layout else counts[0].size * 2), 2 ** (bits - 1))
    planes = {"gra": counts, "yuv": np.hstack([counts.reshape(3, -1), chroma]), "gbr": np.stack([counts] * 3, 1)}
    data = planes.get(layout[:3], np.stack([counts] * 3, -1)).astype(">u2" if "be" in layout else "<u2").tobytes()
    path = tmp_path / "deep.mkv"
    ffmpeg(f"-f rawvideo -pix_fmt {layout} -s 34x20 -r 10 -i - {codec} {path}", data)
    np.testing.assert_array_equal([frame.pixels for frame in read_video(path)], counts, strict=True)
    assert [frame.time_s for frame in read_video(path)] == [0, 0.1, 0.2]


@needs_libav
def test_14_bit_grey_is_exact(saved):
    """Older ffmpeg cannot encode such frames, so another format of two bytes a pixel is given their tag."""
    counts = np.random.default_rng(0).integers(0, 2**14, (3, 20, 34), np.uint16)
    data = ffmpeg("-f rawvideo -pix_fmt uyvy422 -s 34x20 -i - -c:v rawvideo -f matroska -", counts.tobytes())
    frames = read_video(saved("a.mkv", data.replace(b"UYVY", b"Y1\0\x0e")))
    np.testing.assert_array_equal([frame.pixels for frame in frames], counts, strict=True)


@needs_libav
@pytest.mark.parametrize("options", ["", "-colorspace bt709 -color_range pc"])
def test_deep_colour_is_a_picture_as_opencv_shows_it(tmp_path, options):
    ffmpeg(
        f"-f lavfi -i color=0xC06020:s=64x48,pad=96:48 -frames 1 {H264} -pix_fmt yuv420p10le {options} {tmp_path}/a.mp4"
    )
    data = (tmp_path / "a.mp4").read_bytes()
    upright, turned = (struct.pack(">5i", *(it << 16 for it in row)) for row in [(1, 0, 0, 0, 1), (0, 1, 0, -1, 0)])
    (path := tmp_path / "turned.mp4").write_bytes(turned.join(data.rsplit(upright, 1)))
    (frame,), expected = read_video(path), cv2.VideoCapture(str(path)).read()[1][..., ::-1]
    assert (frame.pixels.shape, frame.pixels.dtype) == ((96, 48, 3), np.uint8)
    assert np.abs(frame.pixels.astype(int) - expected)[[8, -8]].max() <= 5


@needs_libav
@pytest.mark.parametrize(
    ("name", "codec", "count"),
    [
        ("late.h264", f"{H264} -f h264", 700),
        ("a.h265", f"{H265} -f hevc", 10),
        ("a.ts", "-c:v libx264 -f mpegts", 10),
        ("a.mjpeg", "-f mjpeg", 10),
        ("mpeg4.ts", "-c:v mpeg4 -f mpegts", 10),
    ],
)
def test_frames_keep_their_size_when_it_changes(saved, name, codec, count):
    parts = stream(codec, "64x48", count), stream(codec, "96x32")
    frames = list(read_video(saved(name, b"".join(parts))))
    apart = [frame.pixels for part in parts for frame in read_video(saved(name, part))]
    assert [frame.pixels.shape for frame in frames] == [(48, 64, 3)] * count + [(32, 96, 3)] * 10
    assert max(cv2.absdiff(frame.pixels, it).mean() for frame, it in zip(frames, apart, strict=True)) < 1
    assert np.diff([frame.time_s for frame in frames]) == pytest.approx(0.04 if "mjpeg" in name else 0.1)


@needs_libav
def test_results_and_the_annotated_video_follow_a_change_of_size(cli, saved, tmp_path):
    path = saved("a.mjpeg", picture(9) * 2 + picture(9, size=(96, 32)) * 2)
    status, out, _ = cli("track", path, "--jsonl", "-", "--out", tmp_path / "out")
    assert (status, [json.loads(line)["width"] for line in out.splitlines()]) == (0, [64, 64, 96, 96])
    shapes = [frame.pixels.shape for frame in read_video(tmp_path / "out" / "a.webm")]
    assert shapes == [shapes[0]] * 2 + [shapes[3]] * 2 != [shapes[0]] * 4


def test_where_ffmpeg_cannot_be_called_nothing_is_lost_silently(saved, monkeypatch, capfd):
    monkeypatch.setattr(libav, "available", lambda: False)
    grey, colour = (stream(f"-c:v ffv1 -pix_fmt {layout} -f matroska") for layout in ("gray12le", "yuv420p10le"))
    assert "-pix_fmt gray16le" in until_error(saved("a.mkv", grey))[1]
    assert len(list(read_video(saved("a.mkv", colour)))) == 10
    assert "read at 8 bits" in capfd.readouterr().err
    assert len(list(read_video(saved("a.mjpeg", picture(0) + picture(0, size=(96, 32)))))) == 2
    assert "frames are scaled" in capfd.readouterr().err


@pytest.mark.parametrize(("major", "known"), [(60, False), (61, True), (63, True), (64, False)])
def test_only_an_ffmpeg_whose_structures_are_known_is_called(monkeypatch, major, known):
    monkeypatch.setattr(libav, "CDLL", lambda path: Mock(avformat_version=lambda: major << 16 | 0x164))
    assert (libav._library.__wrapped__() is not None) == known


def test_an_opencv_that_is_packaged_otherwise_still_reads_bare_streams(saved, monkeypatch):
    monkeypatch.delattr(cv2, "_native")
    monkeypatch.setattr(libav, "_library", libav._library.__wrapped__)
    assert len(list(read_video(saved("a.mjpeg", picture(0) + picture(1))))) == 2
