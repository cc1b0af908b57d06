import os
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from irdrone.core.errors import InputError, UsageError
from irdrone.media.video import VideoInfo, WebmWriter, read_video, video_info

DATA = Path(__file__).parents[3] / "shared" / "data"
CODECS = {"mp4": "mp4v", "mov": "mp4v", "avi": "MJPG", "mkv": "FFV1", "webm": "", "wmv": "WMV2", "flv": "FLV1"}
COUNT = 12

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not installed")


def picture(index, height=48, width=64):
    """Red on the left, a level that tells the frame on the right, and a noisy top that gives frames some bulk."""
    rgb = np.full((height, width, 3), 20 + 15 * index, np.uint8)
    rgb[:, : width // 2] = (220, 30, 30)
    rgb[:16] = np.random.default_rng(index).integers(0, 256, (16, width, 1))
    return rgb


def write_clip(path):
    codec = CODECS[path.suffix[1:]]
    if not codec:
        with WebmWriter(path, 10) as webm:
            for index in range(COUNT):
                webm.write(picture(index))
        return path
    writer = cv2.VideoWriter(str(path), cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*codec), 10, (64, 48))
    for index in range(COUNT):
        writer.write(cv2.cvtColor(picture(index), cv2.COLOR_RGB2BGR))
    writer.release()
    return path


def read_until_error(path):
    frames = []
    with pytest.raises(InputError) as caught:
        for frame in read_video(path):
            frames.append(frame)
    assert str(caught.value).startswith(f"{path}: ")
    assert "\n" not in str(caught.value)
    return frames, str(caught.value)


def ffmpeg(arguments, path, **options):
    subprocess.run(["ffmpeg", "-v", "error", *arguments.split(), path.name], cwd=path.parent, check=True, **options)
    return path


@pytest.mark.parametrize("suffix", CODECS)
def test_frames_times_and_colours(tmp_path, suffix):
    path = write_clip(tmp_path / f"clip.{suffix}")
    frames = list(read_video(path))
    assert [(frame.index, frame.time_s) for frame in frames] == [(index, index / 10) for index in range(COUNT)]
    for frame in frames:
        assert np.abs(frame.pixels[40, [8, 56]].astype(int) - picture(frame.index)[40, [8, 56]]).max() < 8
    assert video_info(path) == VideoInfo(64, 48, 10.0, COUNT)


def test_16_bit_ffv1_is_exact(tmp_path):
    stack, path = np.random.default_rng(0).integers(7000, 7200, (3, 20, 34), np.uint16), tmp_path / "raw.mkv"
    options = [cv2.VIDEOWRITER_PROP_DEPTH, cv2.CV_16U, cv2.VIDEOWRITER_PROP_IS_COLOR, 0]
    writer = cv2.VideoWriter(str(path), cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*"FFV1"), 9, (34, 20), options)
    for pixels in stack:
        writer.write(pixels)
    writer.release()
    np.testing.assert_array_equal(np.array([frame.pixels for frame in read_video(path)]), stack, strict=True)


@pytest.mark.parametrize("suffix", ["mp4", "mov", "avi", "mkv", "webm", "flv"])
def test_a_cut_video_is_a_silent_error(tmp_path, capfd, suffix):
    path = write_clip(tmp_path / f"clip.{suffix}")
    data = path.read_bytes()
    capfd.readouterr()
    for length in (0, 3, 30, len(data) - 1, *np.random.default_rng(0).integers(0, len(data), 15)):
        path.write_bytes(data[:length])
        read_until_error(path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(("suffix", "mark"), [("avi", b"00dc"), ("webm", b"\x1f\x43\xb6\x75")])
def test_frames_before_a_cut_between_frames_are_kept(tmp_path, suffix, mark):
    path = write_clip(tmp_path / f"clip.{suffix}")
    data = path.read_bytes()
    path.write_bytes(data[: data.index(mark, len(data) * 2 // 3)])
    frames, message = read_until_error(path)
    assert 3 < len(frames) < COUNT
    assert message.endswith(f"the file is cut off (frames read: {len(frames)})")


@pytest.mark.parametrize("suffix", ["mp4", "avi", "mkv", "webm"])
@pytest.mark.parametrize("fill", [b"\0", b"\xa5"])
def test_a_hole_in_the_middle_is_an_error(tmp_path, suffix, fill):
    path = write_clip(tmp_path / f"clip.{suffix}")
    data = path.read_bytes()
    start, length = len(data) // 2, len(data) // 4
    path.write_bytes(data[:start] + fill * length + data[start + length :])
    assert read_until_error(path)[0]


@pytest.mark.parametrize("stated", [0, 5, 500])
def test_a_wrong_frame_count_in_the_header_is_no_cut(tmp_path, stated):
    path = write_clip(tmp_path / "clip.avi")
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, 48, stated)
    struct.pack_into("<I", data, data.index(b"strh") + 40, stated)
    path.write_bytes(data)
    assert len(list(read_video(path))) == COUNT


@pytest.mark.parametrize("suffix", ["mp4", "avi", "mkv"])
@pytest.mark.parametrize("tail", [bytes(100), b"camera maker's own trailer"])
def test_data_after_the_end_is_no_cut(tmp_path, suffix, tail):
    path = write_clip(tmp_path / f"clip.{suffix}")
    path.write_bytes(path.read_bytes() + tail)
    assert len(list(read_video(path))) == COUNT


@pytest.mark.parametrize("suffix", ["mp4", "avi", "webm"])
def test_pixel_limit_comes_before_ffmpeg(tmp_path, monkeypatch, suffix):
    path = write_clip(tmp_path / f"clip.{suffix}")
    monkeypatch.setattr("irdrone.core.input_rule.MAX_PIXELS", 64 * 48 - 1)
    monkeypatch.delattr(cv2, "VideoCapture")
    assert "64×48 is over the limit" in read_until_error(path)[1]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse some of these names")
@pytest.mark.parametrize("name", ["concat:a.avi", "f%03d.avi", "Полёт 热.AVI", os.fsdecode(b"\xff.avi")], ids=ascii)
def test_a_path_is_only_a_local_file(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    write_clip(tmp_path / "clip.avi").rename(name)
    assert len(list(read_video(name))) == COUNT


def test_a_playlist_is_not_followed(tmp_path):
    write_clip(tmp_path / "clip.avi")
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile clip.avi\n")
    assert "not an MP4" in read_until_error(tmp_path / "list.mp4")[1]


SOURCE = "-f lavfi -i testsrc2=s=64x48:r=10:d=2"


@needs_ffmpeg
@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("index first.mp4", "-movflags faststart"),
        ("fragments.mp4", "-g 5 -movflags frag_keyframe+empty_moov"),
        ("long audio.mp4", "-f lavfi -i sine=d=5:r=8000"),
        ("long audio.mkv", "-f lavfi -i sine=d=5:r=8000 -c:a flac"),
        ("10-bit colour.mkv", "-c:v ffv1 -pix_fmt yuv420p10le"),
        ("late start.mp4", "-output_ts_offset 5"),
        ("b-frames.avi", "-bf 2"),
        ("streamed.mkv", "-live 1"),
        ("streamed.avi", "-seekable 0"),
        ("broadcast.ts", ""),
        ("program.mpg", "-c:v mpeg2video"),
    ],
)
def test_whole_videos_of_unusual_build(tmp_path, name, arguments):
    path = ffmpeg(f"{SOURCE} {arguments}", tmp_path / name)
    assert [frame.time_s for frame in read_video(path)] == pytest.approx([index / 10 for index in range(20)], abs=2e-3)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3 | 1])
    read_until_error(path)


@needs_ffmpeg
@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi"])
def test_variable_frame_rate(tmp_path, suffix):
    path = ffmpeg(f"{SOURCE} -vf select='lt(n,3)+not(mod(n,8))' -vsync vfr -c:v mpeg4", tmp_path / f"clip.{suffix}")
    assert [frame.time_s for frame in read_video(path)] == [0, 0.1, 0.2, 0.8, 1.6]


@needs_ffmpeg
def test_an_edit_list_hides_frames(tmp_path):
    ffmpeg(SOURCE, tmp_path / "whole.mp4")
    frames = list(read_video(ffmpeg("-ss 0.7 -i whole.mp4 -c copy", tmp_path / "trimmed.mp4")))
    assert (len(frames), frames[0].time_s) == (13, 0)


@pytest.mark.skipif(not DATA.is_dir(), reason="the real clips are not on this machine")
def test_a_real_clip_is_whole():
    path = DATA / "halmstad" / "Video_IR" / "IR_BIRD_020.mp4"
    assert sum(1 for _ in read_video(path)) == video_info(path).frames


def test_webm_keeps_odd_sizes_and_prints_nothing(tmp_path, capfd):
    path = tmp_path / "Полёт 100%d.webm"
    with WebmWriter(path, 30000 / 1001) as writer:
        for index in range(4):
            writer.write(picture(index, 33, 51))
        assert not path.exists()
    assert [frame.pixels.shape for frame in read_video(path)] == [(33, 51, 3)] * 4
    assert video_info(path).fps == pytest.approx(29.97, abs=1e-3)
    assert list(tmp_path.iterdir()) == [path]
    assert capfd.readouterr() == ("", "")


def test_webm_that_fails_or_is_empty_leaves_the_old_file(tmp_path):
    path = tmp_path / "out.webm"
    path.write_bytes(b"old")
    with pytest.raises(UsageError, match="up to 16383 pixels a side"), WebmWriter(path, 25) as writer:
        writer.write(picture(0))
        writer.write(picture(0, 20, 16384))
    with WebmWriter(path, 25):
        pass
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"old"
