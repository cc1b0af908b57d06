"""Synthetic thermal scenes. They show the product working and supply clutter; they measure nothing."""

import cv2
import numpy as np

from irdrone.core.masks import Mask

_FINE = 8  # Drones are drawn at this many samples per pixel.


def scene(
    seed: int, drones: int = 3, width: int = 640, height: int = 512, lengths_px: tuple[float, float] = (10, 48)
) -> tuple[np.ndarray, list[Mask]]:
    """A white-hot (H, W) uint8 frame of sky, hills and a town, and the tight mask of each drone in its sky.

    Drones do not touch, so fewer than asked are drawn when the sky is full.
    """
    rng = np.random.default_rng(seed)
    rows = np.linspace(0, 1, height, dtype=np.float32)[:, None]
    frame = rng.uniform(35, 60) + 45 * rows + 7 * texture(rng, width, height, 200, 40)
    ridge = rng.uniform(0.74, 0.82) + 0.025 * texture(rng, width, 1, 260, 20)
    frame = np.where(rows > ridge, 112 + 7 * texture(rng, width, height, 90, 10), frame).astype(np.float32)
    for left in rng.integers(0, width, width // 70).tolist():
        top = int(height * rng.uniform(0.82, 0.95))
        _building(frame, rng, left, top, int(rng.integers(25, 70)), height - top, rng.uniform(125, 175), 14)

    masks: list[Mask] = []
    taken = np.zeros((height, width), bool)
    for _ in range(60 * drones):
        if len(masks) == drones:
            break
        cover, warmth = _quadcopter(rng, float(np.exp(rng.uniform(*np.log(lengths_px)))))
        tall, wide = cover.shape
        if wide > width or tall > height:
            continue
        x, y = int(rng.integers(width - wide + 1)), int(rng.integers(max(int(0.68 * height) - tall, 1)))
        region = np.s_[y : y + tall, x : x + wide]
        if taken[region].any():
            continue
        taken[max(y - 14, 0) : y + tall + 14, max(x - 14, 0) : x + wide + 14] = True
        frame[region] += warmth - cover * frame[region]
        outline = Mask.from_full(cover >= 0.35 * cover.max())
        masks.append(Mask(x + outline.x, y + outline.y, outline.pixels))
    return _through_camera(frame, rng, 0.7), masks


def clutter(seed: int, width: int = 640, height: int = 512) -> np.ndarray:
    """An (H, W) uint8 frame with no drone: a heap of walls, windows, wheels, poles, foliage and lettering."""
    rng = np.random.default_rng(seed)
    base, contrast = rng.uniform(70, 150), rng.uniform(18, 60)
    frame = base + 0.4 * contrast * texture(rng, width, height, 200, 20)
    for size in np.sort(np.exp(rng.uniform(np.log(7), np.log(220), rng.integers(150, 600))))[::-1].tolist():
        x, y = int(rng.integers(-20, width)), int(rng.integers(-20, height))
        wide, tall = (max(2, int(size * rng.uniform(0.25, 1))) for _ in range(2))
        level, kind, angle = base + contrast * rng.normal(), rng.random(), rng.normal(0, 25)
        if kind < 0.3:
            _building(frame, rng, x, y, wide, tall, level, contrast)
        elif kind < 0.45:
            cv2.ellipse(frame, ((x, y), (wide, tall), angle), level, int(rng.choice([-1, -1, 1, 3])))
        elif kind < 0.6:
            cv2.fillPoly(frame, [(rng.random((rng.integers(3, 7), 2)) * (wide, tall) + (x, y)).astype(np.int32)], level)
        elif kind < 0.8:
            turn = np.radians(angle / 3 + rng.choice([0, 90]))
            end = (int(x + 2 * size * np.cos(turn)), int(y + 2 * size * np.sin(turn)))
            cv2.line(frame, (x, y), end, level, int(rng.integers(1, 4)))
        elif kind < 0.97:
            region = frame[max(y, 0) : max(y + tall, 0), max(x, 0) : max(x + wide, 0)]
            if region.size:
                leaves = texture(rng, region.shape[1], region.shape[0], 16, 2)
                np.copyto(region, level + 0.3 * contrast * leaves, where=leaves > -0.3)
        else:
            text = "".join(map(chr, rng.integers(43, 91, rng.integers(2, 9))))
            ink = np.zeros(frame.shape, np.uint8)
            cv2.putText(ink, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, rng.uniform(0.35, 0.9), 255)
            frame[ink > 127] = level + 2 * contrast
    frame += 0.2 * contrast * texture(rng, width, height, 60, 4)
    return _through_camera(frame, rng, rng.uniform(0.6, 1.5))


def overlay(seed: int, width: int = 640, height: int = 512) -> tuple[np.ndarray, np.ndarray]:
    """Text and reticles, as a camera burns them in: (H, W) booleans for where, and (H, W) grey levels."""
    rng = np.random.default_rng(seed)
    ink, levels = np.zeros((height, width), np.uint8), np.zeros((height, width), np.uint8)
    for row in range(24, height - 16, 56):
        for column in range(24, width - 48, 104):
            x, y = column + int(rng.integers(24)), row + int(rng.integers(24))
            if rng.random() < 0.6:
                text = "".join(rng.choice(list("0123456789.:+-/*%NESWxTHFZ[]<>"), rng.integers(1, 7)))
                font = int(rng.choice([cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_DUPLEX]))
                cv2.putText(ink, text, (x, y), font, rng.uniform(0.3, 0.75), 255)
            else:
                reticle(ink, rng, x + 24, y)
            levels[max(row - 24, 0) : row + 56, column - 8 : column + 104] = rng.choice([0, 200, 235, 255, 255])
    return ink > 127, levels


def reticle(ink: np.ndarray, rng: np.random.Generator, x: int, y: int, longest_arm_px: int = 22) -> None:
    """Draw a crosshair or an open reticle around a point, in 255."""
    arm, line, kind = int(rng.integers(4, longest_arm_px)), int(rng.choice([1, 1, 2])), rng.random()
    gap = int(rng.choice([0, 0, 1, 2])) * arm // 4
    for across, down in ((1, 0), (0, 1), (-1, 0), (0, -1)):
        if kind < 0.75:
            cv2.line(ink, (x + across * gap, y + down * gap), (x + across * arm, y + down * arm), 255, line)
        else:
            corner = np.array([across - down, across + down])
            bend = (x, y) + corner * arm
            cv2.polylines(ink, [bend - np.array([[1, 0], [0, 0], [0, 1]]) * corner * arm // 2], False, 255, line)
    if kind < 0.25:
        cv2.circle(ink, (x, y), int(arm * rng.uniform(0.5, 1)), 255, line)


def texture(rng: np.random.Generator, width: int, height: int, coarsest_px: float, finest_px: float) -> np.ndarray:
    """Smooth noise of about unit spread, with detail between the two sizes."""
    total, cell, weight = np.zeros((height, width), np.float32), coarsest_px, 0.9
    while cell >= finest_px:
        grid = rng.standard_normal((int(height / cell) + 2, int(width / cell) + 2), np.float32)
        total += weight * cv2.resize(grid, (width, height), interpolation=cv2.INTER_CUBIC)
        cell, weight = cell / 2, weight * 0.6
    return total


def _building(
    frame: np.ndarray, rng: np.random.Generator, x: int, y: int, wide: int, tall: int, level: float, contrast: float
) -> None:
    cv2.rectangle(frame, (x, y), (x + wide, y + tall), level, -1)
    pitch, glass = int(rng.integers(9, 24)), level + contrast * rng.normal()
    pane_wide, pane_tall = (pitch * rng.uniform(0.3, 0.8, 2)).astype(int).tolist()
    for top in range(y + 4, y + tall - pane_tall, pitch):
        for left in range(x + 4, x + wide - pane_wide, pitch):
            cv2.rectangle(
                frame, (left, top), (left + pane_wide, top + pane_tall), glass + contrast * rng.normal() / 3, -1
            )


def _quadcopter(rng: np.random.Generator, length_px: float) -> tuple[np.ndarray, np.ndarray]:
    """A drone seen from the side and below: how much of each pixel it covers, and its grey level times that."""
    wide, tall = int(length_px) + 4, int(0.7 * length_px) + 4
    canvas = np.zeros((tall * _FINE, wide * _FINE), np.uint8)
    unit, roll, yaw = length_px * _FINE / 2, rng.normal(0, 0.08), rng.uniform(0.3, 0.6)

    def point(x: float, y: float) -> tuple[int, int]:
        return round(wide * _FINE / 2 + unit * (x - roll * y)), round(tall * _FINE / 2 + unit * (y + roll * x - 0.1))

    def stroke(start: tuple[float, float], end: tuple[float, float], thickness: float, level: int) -> None:
        cv2.line(canvas, point(*start), point(*end), level, max(round(unit * thickness), _FINE))

    for side in (-1, 1):
        stroke((0.18 * side, 0.1), (0.3 * side, 0.5), 0.07, 170)
        for reach, lift in ((0.9, -0.12), (yaw, -0.04)):
            stroke((0, 0.02), (reach * side, lift), 0.13, 200)
            stroke((reach * side, lift + 0.02), (reach * side, lift - 0.1), 0.19, 250)
    stroke((0, 0.2), (0, 0.36), 0.22, 225)
    stroke((-0.14, 0.02), (0.14, 0.02), 0.38, 240)
    cover, warmth = (
        cv2.resize(layer.astype(np.float32), (wide, tall), interpolation=cv2.INTER_AREA)
        for layer in (canvas > 0, canvas)
    )
    return cover, warmth


def _through_camera(frame: np.ndarray, rng: np.random.Generator, blur_px: float) -> np.ndarray:
    seen = cv2.GaussianBlur(frame, (0, 0), blur_px) + 1.2 * rng.standard_normal(frame.shape, np.float32)
    return np.clip(np.rint(seen), 0, 255).astype(np.uint8)
