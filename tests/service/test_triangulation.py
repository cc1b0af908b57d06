"""Positions, on simulated geometry."""

import math

import numpy as np
import pytest
from service.rig import free_port

from irdrone.service.geodesy import enu_axes, from_ecef, to_ecef
from irdrone.service.site import CameraSettings
from irdrone.service.triangulation import Locator

URL = f"rtsp://127.0.0.1:{free_port()}/a"
WEST, EAST, NORTH = (-200, 0, 0), (200, 0, 0), (0, 900, 0)


class World:
    """Cameras and targets at metres east, north and up from `origin`. A camera's aim and place may be off."""

    def __init__(self, places, origin=(52.0, 5.0, 40.0), rng=None):
        self._origin, self._axes, self._rng = to_ecef(*origin), enu_axes(*origin[:2]), rng
        self._places = {str(number): self.ecef(place) for number, place in enumerate(places)}
        self._aim_deg = {name: self._noise(0.5, 2) for name in self._places}
        surveyed = {name: from_ecef(place + self._noise(2, 3)) for name, place in self._places.items()}
        self.locator = Locator(
            {
                name: CameraSettings(source=URL, fov_deg=40, heading_deg=0, latitude=a, longitude=b, altitude_m=c)
                for name, (a, b, c) in surveyed.items()
            }
        )

    def ecef(self, place):
        return self._origin + np.array(place) @ self._axes

    def show(self, camera, track_id, end, velocity=(0, 0, 0), span_s=(-5, 0), alert=True):
        """A straight flight that reaches `end` at time 0."""
        camera = str(camera)
        place = self._places[camera]
        axes = enu_axes(*from_ecef(place)[:2])
        for time_s in np.linspace(*span_s, 7):
            east, north, up = axes @ (self.ecef(end + time_s * np.array(velocity)) - place)
            angles = np.degrees([math.atan2(east, north), math.atan2(up, math.hypot(east, north))])
            self.locator.observe(camera, track_id, time_s, *(angles + self._aim_deg[camera] + self._noise(0.05, 2)))
        if alert:
            self.locator.suspect(camera, track_id, f"alert {camera}.{track_id}")

    def miss_m(self, position, place):
        """Sideways, and up or down."""
        east, north, up = self._axes @ (to_ecef(*position[:3]) - self.ecef(place))
        return math.hypot(east, north), abs(up)

    def _noise(self, sigma, count):
        return self._rng.normal(0, sigma, count) if self._rng else np.zeros(count)


@pytest.mark.parametrize(
    ("place", "point"),
    [
        ((0, 0, 0), (6_378_137, 0, 0)),
        ((0, 90, 100), (0, 6_378_237, 0)),
        ((-90, 0, 0), (0, 0, -6_356_752.314)),
        ((45, 0, 0), (4_517_590.879, 0, 4_487_348.409)),
    ],
)
def test_wgs84(place, point):
    assert to_ecef(*place) == pytest.approx(point, abs=1e-3)
    assert from_ecef(np.array(point, float)) == pytest.approx(place, abs=1e-3)


def test_the_local_axes_point_where_longitude_latitude_and_altitude_grow():
    for place in np.random.default_rng(0).uniform((-89, -180, 0), (89, 180, 3000), (20, 3)):
        steps = [to_ecef(*place + step) - to_ecef(*place) for step in ((0, 1e-5, 0), (1e-5, 0, 0), (0, 0, 1))]
        assert enu_axes(*place[:2]) == pytest.approx(steps / np.linalg.norm(steps, axis=1, keepdims=True), abs=1e-5)


@pytest.mark.parametrize("origin", [(52, 5, 40), (-33.9, 151.2, 0), (10, 179.9999, 2000), (89.99, -70, 0), (0, 0, 0)])
def test_exact_rays_give_the_exact_place_anywhere_on_earth(origin):
    world, target = World([WEST, EAST], origin), (50, 600, 120)
    for camera in (1, 0):
        world.show(camera, 7, target, (10, -5, 1))
    one, other = world.locator.locate("0", 7), world.locator.locate("1", 7)
    assert max(world.miss_m(one, target)) < 0.1 and one == other
    assert (one.seen_by, one.target_id) == (("0", "1"), "alert 0.7")


@pytest.mark.parametrize("places", [[WEST, EAST], [WEST, EAST, NORTH]])
def test_the_error_estimate_holds_the_truth_and_is_not_much_wider(places):
    rng, shares = np.random.default_rng(0), []
    for _ in range(150):
        world, target = World(places, rng=rng), rng.uniform((-300, 200, 30), (300, 700, 200))
        velocity = rng.normal(0, (8, 8, 2))
        for camera in range(len(places)):
            world.show(camera, 1, target, velocity)
        if position := world.locator.locate("0", 1):
            shares.append(np.divide(world.miss_m(position, target), (position.error_m, position.altitude_error_m)))
    assert len(shares) >= 145
    assert (np.mean(np.array(shares) <= 1, 0) >= 0.92).all() and (np.median(shares, 0) > 0.2).all()


def test_two_drones_are_told_apart_unless_they_share_a_plane_with_the_cameras():
    near = (-80, 400, 80)
    for far, told_apart in (((90, 600, 220), True), ((90, 600, 120), False)):
        world = World([WEST, EAST])
        for camera in (0, 1):
            world.show(camera, 1, near)
            world.show(camera, 2, far)
        found = [world.locator.locate(camera, track_id) for camera in "01" for track_id in (1, 2)]
        if told_apart:
            assert all(max(world.miss_m(*pair)) < 0.1 for pair in zip(found, [near, far] * 2, strict=True))
        else:
            assert found == [None] * 4


def test_a_swarm_gets_right_positions_or_none():
    rng, right, wrong = np.random.default_rng(1), 0, 0
    for _ in range(40):
        world, targets = World([WEST, EAST], rng=rng), rng.uniform((-300, 200, 30), (300, 700, 200), (4, 3))
        for track_id, (target, velocity) in enumerate(zip(targets, rng.normal(0, (8, 8, 2), (4, 3)), strict=True)):
            world.show(0, track_id, target, velocity)
            world.show(1, track_id, target, velocity)
        for track_id, target in enumerate(targets):
            if position := world.locator.locate("0", track_id):
                is_right = world.miss_m(position, target)[0] < 2 * position.error_m
                right, wrong = right + is_right, wrong + (not is_right)
    assert right > 60 and wrong == 0


@pytest.mark.parametrize(("seen_s", "most_wrong"), [(1, 0.12), (3, 0.06), (10, 0.04)])
def test_two_cameras_that_each_see_another_drone_seldom_give_a_position(seen_s, most_wrong):
    rng, shares = np.random.default_rng(0), []
    for drones in (1, 2):
        found = []
        for _ in range(300):
            world = World([WEST, EAST], rng=rng)
            targets, velocities = (
                rng.uniform((-300, 200, 30), (300, 700, 200), (2, 3)),
                rng.normal(0, (8, 8, 2), (2, 3)),
            )
            for camera in (0, 1):
                world.show(camera, 1, targets[camera % drones], velocities[camera % drones], (-seen_s, 0))
            found.append(world.locator.locate("0", 1) is not None)
        shares.append(np.mean(found))
    assert shares[0] >= 0.98 and shares[1] <= most_wrong


def test_a_rival_that_has_not_alerted_makes_it_ambiguous_for_both_cameras_until_it_ends():
    world = World([WEST, EAST])
    world.show(0, 1, (0, 500, 100))
    world.show(1, 1, (0, 500, 100))
    world.show(1, 2, (-100, 250, 50), alert=False)
    assert world.locator.locate("0", 1) is world.locator.locate("1", 1) is None
    world.locator.forget("1", 2)
    assert world.locator.locate("0", 1).seen_by == ("0", "1")


def test_a_caution_is_enough_for_the_second_camera():
    world = World([WEST, EAST])
    world.show(0, 1, (0, 500, 100), alert=False)
    world.show(1, 1, (0, 500, 100))
    assert world.locator.locate("1", 1) is None
    world.locator.suspect("0", 1)
    assert world.locator.locate("1", 1).target_id == "alert 1.1"


@pytest.mark.parametrize(
    ("places", "one", "other"),
    [
        pytest.param([WEST, EAST], {}, {"end": (0, 500, 160)}, id="one ray passes over the other"),
        pytest.param([WEST, EAST], {"end": (-400, 500, 100)}, {"end": (400, 500, 100)}, id="they meet behind"),
        pytest.param([WEST, EAST], {}, {"velocity": (0, 0, 15)}, id="they meet only now"),
        pytest.param([WEST, EAST], {}, {"span_s": (-4, -1)}, id="one is out of date"),
        pytest.param([WEST, EAST], {}, {"span_s": (-0.3, 0)}, id="one is too new"),
        pytest.param([WEST, WEST], {}, {}, id="the cameras share a mast"),
        pytest.param([(0, 0, 0), (5, 0, 0)], {}, {}, id="the baseline is too short"),
        pytest.param([(0, 0, 100), (0, 900, 100)], {}, {}, id="it is in line with both"),
    ],
)
def test_no_position(places, one, other):
    world = World(places)
    for camera, flight in enumerate((one, other)):
        world.show(camera, 1, **{"end": (0, 500, 100)} | flight)
    assert world.locator.locate("0", 1) is None
