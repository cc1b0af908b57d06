"""FLIR's and DJI's files of raw counts, built from their layouts."""

import io
import json
import struct
from contextlib import suppress

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from irdrone.core.errors import InputError
from irdrone.datasets.frames import load_frames
from irdrone.datasets.opening import open_dataset
from irdrone.media.images import read_image
from irdrone.media.sources import is_clip, read_frames
from irdrone.media.video import read_video, video_info

ENCODINGS = ["plain", "swapped png", "png", "jpeg-ls"]


def counts(seed=0, width=20, height=16):
    return np.random.default_rng(seed).integers(7000, 7100, (height, width), np.uint16)


def encoded(pixels, kind, **options):
    Image.fromarray(pixels).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def fff(pixels, encoding="plain", order="<", record_order="<", stamp_ms=None):
    """A block with a camera record if it has a time, and a raw record if it has pixels."""
    records = {}
    if stamp_ms is not None:
        records[32] = struct.pack(record_order + "H898xII", 2, *divmod(1_700_000_000_000 + stamp_ms, 1000))
    if pixels is not None:
        data = {
            "plain": lambda: pixels.astype(record_order + "u2").tobytes(),
            "swapped png": lambda: encoded(pixels.byteswap(), "PNG"),
            "png": lambda: encoded(pixels, "PNG"),
            "jpeg-ls": lambda: imagecodecs.jpegls_encode(pixels),
        }[encoding]()
        records[1] = struct.pack(record_order + "HHH26x", 2, *pixels.shape[::-1]) + data
    offset, directory = 64 + 32 * 3, b""
    for kind, record in records.items():
        directory += struct.pack(order + "H10xII12x", kind, offset, len(record))
        offset += len(record)
    header = struct.pack(order + "20sIII32x", b"FFF\0", 100, 64, 3)
    return header + directory.ljust(32 * 3, b"\0") + b"".join(records.values())


def jpeg(marker=None, data=b"", size=(40, 32), prefix=b"", step=300, **options):
    """A noisy colour picture, with `data` in segments."""
    picture = encoded(np.random.default_rng(0).integers(0, 256, (*size[::-1], 3), np.uint8), "JPEG", **options)
    parts = [prefix + data[at : at + step] for at in range(0, len(data), step)]
    return picture[:2] + b"".join(struct.pack(">BBH", 255, marker, len(it) + 2) + it for it in parts) + picture[2:]


def flir_jpeg(block, **options):
    return jpeg(0xE1, block, prefix=b"FLIR\0\1\0\0", **options)


@pytest.fixture
def saved(tmp_path):
    def save(data, name="a.jpg"):
        (path := tmp_path / name).unlink(missing_ok=True)
        path.write_bytes(data)
        return path

    return save


def until_error(path):
    frames = []
    with pytest.raises(InputError) as caught:
        frames.extend(read_frames(path))
    return frames, str(caught.value)


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("orders", ["<<", "><", ">>"])
def test_flir_counts_are_exact(saved, encoding, orders):
    block = fff(counts(), encoding, *orders)
    assert_same(read_image(saved(flir_jpeg(block))), counts())
    assert_same(read_image(saved(block, "a.fff")), counts())


@pytest.mark.parametrize(("sensor", "picture"), [((20, 16), (20, 16)), ((20, 16), (40, 32)), ((640, 512), (160, 90))])
def test_dji_counts_are_exact(saved, sensor, picture):
    raw = counts(0, *sensor)
    assert_same(read_image(saved(jpeg(0xE3, raw.tobytes(), picture, step=65532))), raw)


def test_the_xt_s_has_its_counts_behind_a_table_and_an_unfinished_picture(saved):
    data = jpeg(0xE4, counts().tobytes(), (20, 16))
    (frame,) = read_frames(saved(data[:2] + b"\xff\xe3\0\x22" + bytes(32) + data[2:-40]))
    assert_same(frame.pixels, counts())


def test_other_segments_leave_the_picture(saved):
    for data in (jpeg(0xE3, bytes(1000)), flir_jpeg(fff(None, stamp_ms=0))):
        assert_same(read_image(saved(data)), read_image(saved(jpeg(), "plain.jpg")))


def test_counts_are_turned_upright(saved):
    (exif := Image.Exif())[274] = 6
    assert_same(read_image(saved(flir_jpeg(fff(counts()), exif=exif))), np.rot90(counts(), -1))


def test_a_cut_in_the_picture_is_reported_after_the_counts(saved):
    (frame,), message = until_error(saved(flir_jpeg(fff(counts()))[:-40]))
    assert_same(frame.pixels, counts())
    assert message.endswith("the file is cut off")


def test_missing_counts_are_not_replaced_by_the_picture(saved):
    assert "its raw counts cannot be read" in until_error(saved(flir_jpeg(fff(counts())[:-9])))[1]


def test_results_refer_to_the_counts(cli, saved):
    status, out, _ = cli("detect", saved(flir_jpeg(fff(counts(0, 80, 60)), size=(160, 120))))
    assert (status, json.loads(out)["width"], json.loads(out)["height"]) == (0, 80, 60)


def test_labels_keep_the_picture_that_they_were_drawn_on(tmp_path, saved):
    for folder in ("images", "labels"):
        (tmp_path / folder).mkdir()
    for name, size in (("enlarged", (40, 32)), ("same", (20, 16))):
        saved(flir_jpeg(fff(counts()), size=size), f"images/{name}.jpg")
        saved(b"0 0.5 0.5 0.5 0.5", f"labels/{name}.txt")
    assert [pixels.shape for _, pixels in load_frames(open_dataset(tmp_path).samples)] == [(32, 40, 3), (16, 20)]


@pytest.mark.parametrize("seed", range(8))
def test_recordings_have_their_own_frame_times(saved, seed):
    rng = np.random.default_rng(seed)
    stamps_ms = np.cumsum([950, 40, 40, 40, *rng.integers(1, 900, 2)]).tolist()
    frames = [counts(index) for index in range(6)]
    for pixels in frames:
        pixels[3, :2] = np.frombuffer(b"FFF\0", "<u2")
    blocks = [
        fff(it, ENCODINGS[seed % 4], *rng.choice(["<", ">"], 2), ms) for it, ms in zip(frames, stamps_ms, strict=True)
    ]
    path = saved(b"".join(block + rng.bytes(seed) + bytes(seed * 30_000) for block in blocks), "a.CSQ")
    assert_same(np.array([frame.pixels for frame in read_video(path)]), np.array(frames))
    assert [frame.time_s for frame in read_video(path)] == [(ms - 950) / 1000 for ms in stamps_ms]
    assert (video_info(path).width, video_info(path).height, video_info(path).fps) == (20, 16, 25)


def test_frames_without_times_come_at_the_default_rate_or_as_pages(saved):
    data = fff(counts()) * 3
    assert [frame.time_s for frame in read_frames(saved(data, "a.seq"))] == [0, 0.04, 0.08]
    late = fff(counts()) + fff(counts(), stamp_ms=0) + fff(counts(), stamp_ms=500)
    assert [frame.time_s for frame in read_frames(saved(late, "a.seq"))] == [0, 0.5, 1]
    assert [frame.index for frame in read_frames(saved(data, "a.fff"))] == [0, 1, 2]
    assert [is_clip(saved(it, "a.fff")) for it in (data, fff(counts()))] == [True, False]


def test_a_cut_recording_keeps_its_whole_frames(saved):
    block = fff(counts(0, 6, 4), "jpeg-ls")
    for length in range(1, len(block)):
        frames, message = until_error(saved(block * 2 + block[:length], "a.csq"))
        assert (len(frames), message.partition(": ")[2]) == (2, "the file is cut off (frames read: 2)")


def test_frames_after_a_lost_block_are_kept(saved):
    block = fff(counts(0, 80, 60))
    frames, message = until_error(saved(block + b"junk" + block[4:] + block, "a.seq"))
    assert (len(frames), message.partition(": ")[2]) == (2, "the file is damaged (frames read: 2)")


def test_the_pixel_limit_comes_before_decoding(saved):
    data = fff(counts()).replace(struct.pack("<HHH", 2, 20, 16), struct.pack("<HHH", 2, 30000, 20000))
    for path in (saved(data, "a.seq"), saved(data, "a.fff"), saved(flir_jpeg(data))):
        assert "30000×20000 is over the limit" in until_error(path)[1]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_damage_raises_nothing_but_input_errors(saved, capfd, encoding):
    rng, block, whole = np.random.default_rng(0), fff(counts(0, 6, 4), encoding), 0
    for name, original in [("a.seq", block * 2), ("a.jpg", flir_jpeg(block, size=(8, 8)))] * 100:
        data = np.frombuffer(original, np.uint8).copy()
        data[rng.integers(0, len(block), 3)] = rng.integers(0, 256, 3)
        with suppress(InputError):
            whole += all(frame.pixels.size for frame in read_frames(saved(data.tobytes(), name)))
    assert 0 < whole < 200
    assert capfd.readouterr() == ("", "")


def test_real_files_give_smooth_counts(real_data):
    paths = sorted((real_data / "radiometric").iterdir())
    assert paths
    for path in paths:
        (frame,) = read_frames(path)
        pixels = frame.pixels
        assert (pixels.dtype, pixels.shape[1] in (80, 160, 320, 640)) == (np.uint16, True)
        assert np.corrcoef(pixels[1:].ravel(), pixels[:-1].ravel())[0, 1] > 0.9, path.name
