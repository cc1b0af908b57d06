import io
import struct
import subprocess
import sys
import tracemalloc
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from irdrone.core.errors import InputError, UsageError
from irdrone.media import png
from irdrone.media.images import image_size, read_image, read_pages, write_image

THERMAL16 = Path(__file__).parents[3] / "shared" / "data" / "thermal16"


def noise(shape, dtype="u1", seed=0):
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "f":
        return rng.normal(20, 30, shape).astype(dtype)
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)
    assert actual.flags.c_contiguous
    assert actual.flags.writeable


def tiff_bytes(pages, order="<", big=False, planar=False, deflate=False, tags=None):
    """A TIFF written from the specification. `tags` maps a page's number to tags that it adds or replaces."""
    pointer, width = (order + "Q", 8) if big else (order + "I", 4)
    data = bytearray(b"II" if order == "<" else b"MM")
    data += struct.pack(order + "HHH", 43, 8, 0) if big else struct.pack(order + "H", 42)
    data += bytes(width)
    link = len(data) - width
    for number, page in enumerate(pages):
        page = np.atleast_3d(page).astype(page.dtype.newbyteorder(order))
        rows, columns, samples = page.shape
        strips = [plane.tobytes() for plane in (np.moveaxis(page, 2, 0) if planar else [page])]
        strips = [zlib.compress(strip) for strip in strips] if deflate else strips
        entries = {256: [columns], 257: [rows], 258: [page.itemsize * 8] * samples, 259: [8 if deflate else 1]}
        entries |= {262: [2 if samples > 2 else 1], 277: [samples], 278: [rows], 284: [2 if planar else 1]}
        entries |= {273: [len(data) + sum(map(len, strips[:index])) for index in range(len(strips))]}
        entries |= {279: list(map(len, strips)), 339: ["uif".index(page.dtype.kind) + 1] * samples}
        entries |= ({338: [2]} if samples in (2, 4) else {}) | (tags or {}).get(number, {})
        data += b"".join(strips)
        table = struct.pack(order + ("Q" if big else "H"), len(entries))
        for tag, values in sorted(entries.items()):
            kind = 2 if isinstance(values, bytes) else 4
            value = values if kind == 2 else struct.pack(f"{order}{len(values)}I", *values)
            if len(value) > width:
                data += value
                value = struct.pack(pointer, len(data) - len(value))
            table += struct.pack(order + ("HHQ8s" if big else "HHI4s"), tag, kind, len(values), value)
        struct.pack_into(pointer, data, link, len(data))
        data += table + bytes(width)
        link = len(data) - width
    return bytes(data)


def encoded(image, kind, **options):
    buffer = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(buffer, kind, **options)
    return buffer.getvalue()


def png_chunk(name, content):
    return struct.pack(">I", len(content)) + name + content + struct.pack(">I", zlib.crc32(name + content))


@pytest.fixture
def saved(tmp_path):
    def save(data):
        path = tmp_path / "Кадр 热 [1].IMG"
        path.unlink(missing_ok=True)  # Overwriting makes some file systems flush, which is slow.
        path.write_bytes(data)
        return path

    return save


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "i4", "f4", "f8"])
@pytest.mark.parametrize("channels", [(), (2,), (3,), (4,)])
def test_tiff_keeps_values_in_every_layout(saved, dtype, channels):
    for seed, (order, big, planar, deflate) in enumerate(np.ndindex(2, 2, 2, 2)):
        pages = [noise((5 + seed, 7 + index, *channels), dtype, seed) for index in range(2)]
        path = saved(tiff_bytes(pages, "<>"[order], big, planar, deflate))
        for actual, expected in zip(read_pages(path), pages, strict=True):
            assert_same(actual, expected)
        assert image_size(path) == (7, 5 + seed)


@pytest.mark.parametrize("compression", ["raw", "tiff_lzw", "tiff_adobe_deflate", "packbits"])
@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
def test_compressed_tiff_from_another_writer(saved, compression, dtype):
    pages = [noise((40, 30), dtype, seed) for seed in range(3)]
    more = [Image.fromarray(page) for page in pages[1:]]
    path = saved(encoded(pages[0], "TIFF", compression=compression, strip_size=256, save_all=True, append_images=more))
    assert_same(np.array(list(read_pages(path))), np.array(pages))
    assert_same(read_image(path), pages[0])


def test_jpeg_inside_tiff(saved):
    data = encoded(np.full((32, 32, 3), (200, 90, 30), np.uint8), "TIFF", compression="jpeg")
    assert np.abs(read_image(saved(data)) - np.array([200, 90, 30])).max() <= 3


def test_packed_12_bit_tiff(saved):
    packed = np.array([[0x12, 0x3A, 0xBC]], np.uint8)
    path = saved(tiff_bytes([packed], tags={0: {256: [2], 258: [12]}}))
    assert_same(read_image(path), np.array([[0x123, 0xABC]], np.uint16))


def test_tiff_thumbnails_are_skipped(saved):
    pages = [noise((2, 3)), noise((8, 12), "u2"), noise((2, 3)), noise((8, 12), "u2", 1)]
    path = saved(tiff_bytes(pages, tags={0: {254: [1]}, 2: {254: [1]}}))
    assert_same(np.array(list(read_pages(path))), np.array(pages[1::2]))
    assert image_size(path) == (12, 8)


@pytest.mark.parametrize("description", [b"ImageJ=1.54\nimages=3\n\0", b'{"shape": [3, 20, 20], "truncated": true}\0'])
def test_a_stack_with_one_listed_page(saved, description):
    stack = noise((3, 20, 20), "u2")
    tags = {0: {257: [20], 278: [20], 279: [800], 270: description}}
    assert_same(np.array(list(read_pages(saved(tiff_bytes([stack.reshape(60, 20)], tags=tags))))), stack)


def test_long_stack_is_read_in_flat_memory(saved):
    path = saved(tiff_bytes([noise((64, 64), "u2")] * 300))
    tracemalloc.start()
    count = sum(1 for _ in read_pages(path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 300
    assert peak < path.stat().st_size / 4


def test_tiff_that_loops_is_damaged(saved):
    data = tiff_bytes([noise((4, 4))])
    with pytest.raises(InputError, match="damaged"):
        list(read_pages(saved(data[:-4] + data[4:8])))


@pytest.mark.parametrize(
    ("suffix", "dtype", "channels"),
    [(".png", dtype, channels) for dtype in ("u1", "u2") for channels in ((), (3,), (4,))]
    + [(".TIF", "u2", (3,)), (".tiff", "f4", ()), (".bmp", "u1", ()), (".BMP", "u1", (3,)), (".pgm", "u2", ())],
)
def test_round_trip(tmp_path, suffix, dtype, channels):
    pixels, path = noise((9, 13, *channels), dtype), tmp_path / f"无人机 é{suffix}"
    write_image(path, pixels)
    assert_same(read_image(path), pixels)
    assert image_size(path) == (13, 9)
    assert list(tmp_path.iterdir()) == [path]


def test_written_colour_is_rgb(tmp_path):
    write_image(tmp_path / "a.png", np.full((2, 2, 3), (250, 20, 0), np.uint8))
    with Image.open(tmp_path / "a.png") as image:
        assert image.getpixel((0, 0)) == (250, 20, 0)
    with pytest.raises(UsageError):
        write_image(tmp_path / "a.txt", noise((2, 2)))


@pytest.mark.parametrize(("mode", "plain"), [("P", "RGB"), ("1", "L"), ("LA", "LA")])
@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_palette_bilevel_and_grey_alpha(saved, kind, mode, plain):
    image = Image.fromarray(noise((9, 11, 3))).convert(mode)
    assert_same(read_image(saved(encoded(image, kind))), np.array(image.convert(plain)))


def test_14_bit_pgm_is_not_rescaled(saved):
    pixels = noise((4, 5), "u2") >> 2
    assert_same(read_image(saved(b"P5\n# raw\n5 4\n16383\n" + pixels.astype(">u2").tobytes())), pixels)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation(saved, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    for pixels in (noise((16, 24)), noise((16, 24, 3))):
        data = encoded(pixels, "JPEG", exif=exif)
        expected = np.array(ImageOps.exif_transpose(Image.open(io.BytesIO(data))))
        assert_same(read_image(saved(data)), expected)
        assert image_size(saved(data)) == expected.shape[1::-1]
        path = saved(tiff_bytes([np.array(Image.open(io.BytesIO(data)))], tags={0: {274: [orientation]}}))
        assert_same(read_image(path), expected)
        assert image_size(path) == expected.shape[1::-1]


def test_jpeg_with_a_preview_or_trailing_data_is_one_frame(saved):
    pixels = noise((16, 24, 3))
    plain = encoded(pixels, "JPEG")
    with_preview = encoded(pixels, "MPO", save_all=True, append_images=[Image.fromarray(noise((8, 8, 3)))])
    for data in (with_preview, plain + b"raw sensor data" * 50, encoded(pixels, "JPEG", exif=b"Exif\0\0junk")):
        (page,) = read_pages(saved(data))
        assert_same(page, np.array(Image.open(io.BytesIO(plain))))


SMALL_FILES = {
    "png": encoded(noise((6, 7)), "PNG"),
    "deep colour png": cv2.imencode(".png", noise((4, 5, 3), "u2"))[1].tobytes(),
    "jpeg": encoded(noise((9, 9, 3)), "JPEG", optimize=True),
    "grey jpeg": encoded(noise((9, 9)), "JPEG", optimize=True),
    "progressive jpeg": encoded(noise((9, 9, 3)), "JPEG", progressive=True),
    "bmp": encoded(noise((5, 5, 3)), "BMP"),
    "pgm": cv2.imencode(".pgm", noise((5, 5), "u2"))[1].tobytes(),
    "stack": tiff_bytes([noise((4, 5), "u2")] * 3),
    "lzw tiff": encoded(noise((6, 6)), "TIFF", compression="tiff_lzw", dpi=(72, 72)),
}


@pytest.mark.parametrize("name", SMALL_FILES)
def test_a_cut_at_any_byte_is_one_silent_error(saved, capfd, name):
    data = SMALL_FILES[name]
    read_image(saved(data))
    for length in range(len(data)):
        path = saved(data[:length])
        for read in (read_image, lambda path: list(read_pages(path))):
            with pytest.raises(InputError) as caught:
                read(path)
            assert str(caught.value).startswith(f"{path}: ")
            assert "\n" not in str(caught.value)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", SMALL_FILES)
def test_damage_raises_nothing_but_input_errors(saved, capfd, name):
    rng = np.random.default_rng(0)
    for _ in range(150):
        data = np.frombuffer(SMALL_FILES[name], np.uint8).copy()
        data[rng.integers(0, len(data), 2)] = rng.integers(0, 256, 2)
        path = saved(data.tobytes())
        try:
            if np.prod(image_size(path), dtype=float) < 1e5:
                assert all(page.ndim in (2, 3) for page in read_pages(path))
        except InputError as error:
            assert str(error).startswith(f"{path}: ")
    assert capfd.readouterr() == ("", "")


def test_pages_before_a_cut_are_kept(saved):
    pages = read_pages(saved(SMALL_FILES["stack"][:-10]))
    assert [next(pages).shape, next(pages).shape] == [(4, 5)] * 2
    with pytest.raises(InputError, match="cut off"):
        next(pages)


def test_damaged_deflate_data_is_caught(saved):
    data = tiff_bytes([noise((30, 30))], deflate=True)
    with pytest.raises(InputError, match="damaged"):
        read_image(saved(data[:100] + bytes(50) + data[150:]))


def test_pixel_limit_comes_before_decoding(saved):
    png, jpeg = SMALL_FILES["png"], SMALL_FILES["jpeg"]
    at = jpeg.index(b"\xff\xc0") + 5
    for data in (
        png[:8] + png_chunk(b"IHDR", struct.pack(">II", 30000, 20000) + png[24:29]) + png[33:],
        jpeg[:at] + struct.pack(">HH", 20000, 30000) + jpeg[at + 4 :],
        b"P5 30000 20000 255\n0",
        tiff_bytes([noise((2, 2))] * 2, tags={1: {256: [30000], 257: [20000]}}),
    ):
        with pytest.raises(InputError, match=r"(30000×20000|its size) is over the limit of 50 million"):
            list(read_pages(saved(data)))


def test_bad_metadata_prints_nothing_in_a_fresh_process(tmp_path):
    png = SMALL_FILES["deep colour png"]
    (tmp_path / "a.png").write_bytes(png[:33] + png_chunk(b"iCCP", b"x\0\0junk") + png[33:])
    (tmp_path / "b.jpg").write_bytes(encoded(noise((8, 8)), "JPEG", exif=b"Exif\0\0II*\0\x08\0\0\0\x05\0\x12"))
    code = "import sys; from irdrone.media.images import read_image; [read_image(path) for path in sys.argv[1:]]"
    run = subprocess.run([sys.executable, "-c", code, *tmp_path.iterdir()], capture_output=True, text=True)
    assert (run.returncode, run.stdout, run.stderr) == (0, "", "")


@pytest.mark.skipif(not THERMAL16.is_dir(), reason="the real 16-bit frames are not on this machine")
def test_real_16_bit_frames():
    for path in THERMAL16.glob("*.*"):
        assert_same(read_image(path), cv2.imread(str(path), cv2.IMREAD_UNCHANGED))


@pytest.mark.parametrize("shape", [(1, 1, 3), (37, 53, 3)])
def test_our_own_png_encoder_is_lossless_for_other_readers(shape):
    rgb = np.random.default_rng(0).integers(0, 256, shape, np.uint8)[:, ::-1]
    data = np.frombuffer(png.encode(rgb), np.uint8)
    np.testing.assert_array_equal(cv2.imdecode(data, cv2.IMREAD_COLOR_RGB), rgb)


def test_tifffile_and_imagecodecs_wait_for_their_first_use():
    code = "import sys, irdrone.pipeline.track_files; print({'tifffile', 'imagecodecs'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize("mode", ["CMYK", "YCbCr"])
def test_tiff_in_other_colour_spaces(saved, mode):
    image = Image.fromarray(noise((9, 11, 3))).convert(mode)
    assert_same(read_image(saved(encoded(image, "TIFF"))), np.array(image.convert("RGB")))


def test_8_bit_tiff_with_white_at_zero(saved):
    assert_same(read_image(saved(tiff_bytes([noise((4, 5))], tags={0: {262: [0]}}))), 255 - noise((4, 5)))


def test_a_tiff_that_does_not_say_which_end_is_white_is_not_inverted(saved):
    page = noise((8, 12))
    data = tiff_bytes([page]).replace(struct.pack("<HHI", 262, 4, 1), struct.pack("<HHI", 263, 4, 1))
    assert_same(read_image(saved(data)), page)


def test_a_whole_tiff_with_a_tag_that_points_nowhere_is_not_cut_off(saved):
    page, entry = noise((8, 12)), struct.pack("<HHI", 305, 2, 20)
    before, after = tiff_bytes([page], tags={0: {305: bytes(20)}}).split(entry)
    assert_same(read_image(saved(before + entry + bytes(4) + after[4:])), page)
    with pytest.raises(InputError, match="cut off"):
        read_image(saved(before + entry + struct.pack("<I", 10_000) + after[4:]))
