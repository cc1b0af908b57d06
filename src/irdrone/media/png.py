"""Encoding pictures of results as PNG.

The libraries' encoders take more than twice as long, as `benchmarks/encoders.py` shows.
"""

import struct
import zlib

import numpy as np

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_RGB, _FILTER_UP = 2, 2


def encode(rgb: np.ndarray) -> bytes:
    """The file for an (H, W, 3) uint8 picture."""
    from imagecodecs import zlibng_encode

    height, width = rgb.shape[:2]
    rows = rgb.reshape(height, 3 * width)
    filtered = np.empty((height, 1 + 3 * width), np.uint8)
    filtered[:, 0], filtered[0, 1:] = _FILTER_UP, rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    header = struct.pack(">IIBB3x", width, height, 8, _RGB)
    chunks = _chunk(b"IHDR", header), _chunk(b"IDAT", bytes(zlibng_encode(filtered.tobytes(), 1))), _chunk(b"IEND", b"")
    return b"".join([SIGNATURE, *chunks])


def _chunk(name: bytes, content: bytes) -> bytes:
    return len(content).to_bytes(4) + name + content + zlib.crc32(name + content).to_bytes(4)
