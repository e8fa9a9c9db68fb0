"""Random reference motions: a sequence of segments, some of which run into a surface."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from robot_statics.mechanics.frames import jacobian
from robot_statics.model.arrays import Array
from robot_statics.sim.population.arms import Arm
from robot_statics.sim.population.sampling import TIME_STEP, Sampler, differentiate, normalize


class Surface(NamedTuple):
    """An elastic surface that the tool meets during some rows.

    Attributes:
        rows: When it is there.
        normal: The unit vector out of it, in root axes, shape (3,).
        stiffness: Of the surface and the arm's structure in series, N/m.
        depth: How far the reference is inside it in each of ``rows``, m.
    """

    rows: slice
    normal: Array
    stiffness: float
    depth: Array


@dataclass(frozen=True)
class Motion:
    """The joints' reference positions, rad or m, shape (row_count, n), and the surfaces."""

    position: Array
    surfaces: list[Surface]


def draw_motion(sampler: Sampler, arm: Arm, row_count: int, *, has_surfaces: bool) -> Motion:
    """Return a task of ``row_count`` rows. Without ``has_surfaces`` its approaches meet nothing."""
    planner = _Planner(sampler, arm, has_surfaces)
    segments: dict[str, Callable[[], None]] = {
        "rest": planner.add_rest,
        "point_to_point": planner.add_point_to_point,
        "periodic": planner.add_periodic,
        "teleoperation": planner.add_teleoperation,
        "jog": planner.add_jog,
        "approach": planner.add_approach,
    }
    # A small concentration makes many tasks consist of one or two kinds of segment.
    weights = dict(zip(segments, sampler.dirichlet([0.3, 0.6, 0.3, 0.2, 0.15, 0.4]), strict=True))
    planner.hold(sampler.draw_scale(1.5, 7))
    while planner.row_count < row_count:
        segments[sampler.draw_key(weights)]()
    surfaces = [
        surface._replace(depth=surface.depth[: row_count - surface.rows.start])
        for surface in planner.surfaces
        if surface.rows.start < row_count
    ]
    return Motion(np.concatenate(planner.segments)[:row_count] * arm.joint_unit, surfaces)


class _Planner:
    """Appends segments that start and end at rest. Positions are in units of ``arm.joint_unit``."""

    def __init__(self, sampler: Sampler, arm: Arm, has_surfaces: bool) -> None:
        self._sampler, self._arm, self._has_surfaces = sampler, arm, has_surfaces
        joint_count = len(arm.rating)
        self._span = np.where(arm.robot.prismatic, 0.35, 1.0)
        # Few poses are stretched out, and so singular.
        angles = sampler.uniform(0.4 * sampler.draw_flag(0.85), 1.8, joint_count)
        self._home = angles * sampler.choice([-1, 1], joint_count) * ~arm.robot.prismatic
        self._is_active = sampler.random(joint_count) < sampler.choice([1, 1, 1, 0.8, 0.5, 0])
        self._is_active[sampler.integers(joint_count)] = True
        self._speed, self._dwell = sampler.draw_scale(0.1, 2), sampler.draw_scale(0.02, 2.5)
        self._acceleration, self._is_smooth = sampler.draw_scale(0.5, 8), sampler.draw_flag(0.4)
        shape = sampler.choice([2, 3, 5, 60]), joint_count
        self._waypoints = sampler.draw_scale(0.15, 1.5) * sampler.uniform(-1, 1, shape)
        self._waypoint_index = 0
        self.segments, self.row_count = [self._home[None]], 1
        self.surfaces: list[Surface] = []

    def hold(self, duration: float) -> None:
        """Stay at rest for ``duration``, s."""
        self._append(np.zeros((_count_rows(duration), 1)))

    def add_rest(self) -> None:
        """Append a long stop."""
        self.hold(self._sampler.draw_scale(2, 40))

    def add_point_to_point(self) -> None:
        """Append moves between the task's waypoints."""
        for _ in range(self._sampler.integers(1, 6)):
            self._waypoint_index += 1
            waypoint = self._waypoints[self._waypoint_index % len(self._waypoints)]
            step = (self._home + waypoint * self._span - self._get_position()) * self._is_active
            self._move(step, self._speed)
            self.hold(self._sampler.exponential(self._dwell))

    def add_jog(self) -> None:
        """Append a slow move of some joints, at a constant speed."""
        sampler, joint_count = self._sampler, len(self._home)
        speed = sampler.draw_scale(0.002, 0.3)
        is_moved = sampler.random(joint_count) < sampler.choice([0, 0.5, 1])
        is_moved[sampler.integers(joint_count)] = True
        step = normalize(sampler.normal(size=joint_count) * is_moved) * self._span
        self._move(step * min(speed * sampler.draw_scale(0.5, 15), 1), speed)
        self.hold(sampler.exponential(self._dwell))

    def add_periodic(self) -> None:
        """Append a sum of harmonics, as for an identification."""
        sampler, time = self._sampler, self._draw_time()
        shape = sampler.choice([1, 1, 3, 5, 9]), 1, len(self._home)
        rates = sampler.draw_scale(0.2, 1.8) * np.arange(1, shape[0] + 1)[:, None, None]
        phase = sampler.uniform(0, 2 * np.pi, shape) * sampler.draw_flag(0.8)
        waves = np.sin(rates * time + phase) * sampler.normal(size=shape) / rates
        self._append_windowed(waves.sum(axis=0))

    def add_teleoperation(self) -> None:
        """Append smooth noise, as from a person's hand."""
        shape, cutoff = (len(self._draw_time()), len(self._home)), self._sampler.draw_scale(0.1, 1)
        self._append_windowed(self._sampler.draw_lowpass_noise(shape, cutoff, 4))

    def add_approach(self) -> None:
        """Append a straight approach, a dwell or a slide, and a retreat; often at a surface."""
        sampler, arm = self._sampler, self._arm
        J = jacobian(arm.robot, self._get_position() * arm.joint_unit) * arm.joint_unit
        J[:3] /= arm.reach
        J[3:] *= sampler.choice([0.02, 0.5]) if len(self._home) > 5 else 0.02
        joint_from_tool = J.T @ np.linalg.inv(J @ J.T + 0.003 * np.eye(6))[:, :3]
        down = normalize(arm.robot.gravity)
        step = joint_from_tool @ (down if sampler.draw_flag(0.45) else sampler.draw_direction())
        if sampler.draw_flag(0.2):  # One joint alone runs into an obstacle.
            step = np.eye(len(step))[sampler.integers(min(len(step), 4))] * sampler.choice([-1, 1])
        travel = float(np.linalg.norm(J[:3] @ step))
        if travel < 0.08 * np.linalg.norm(step) + 1e-6:
            self.hold(0.1)
            return
        heading, step = J[:3] @ step / travel, step / travel
        normal = normalize(sampler.choice([0, 0.3]) * sampler.draw_direction() - heading)
        # Lengths are in units of the reach, and forces in units of arm.force_scale.
        speed, stiffness = sampler.draw_scale(0.001, 0.2), sampler.draw_scale(6, 600)
        depth = sampler.draw_scale(0.03, 0.6) / stiffness
        has_surface = self._has_surfaces and sampler.draw_flag(0.8)
        for _ in range(sampler.choice([1, 1, 2, 3])):
            start_row, first_segment = self.row_count, len(self.segments)
            origin, clearance = self._get_position(), min(speed * sampler.draw_scale(0.1, 6), 0.25)
            stop_time = min(sampler.draw_scale(0.02, 0.6), max(2 * depth / speed, 0.02))
            profile = _compute_profile(
                (clearance + depth) / speed, sampler.draw_scale(0.05, 1.5), stop_time
            )
            self._append(profile * (clearance + depth) * step)
            self.hold(sampler.draw_scale(0.05, 12))
            slide_rows = slice(self.row_count - start_row, None)
            if sampler.draw_flag(0.3):
                self._slide(joint_from_tool @ (np.eye(3) - np.outer(normal, normal)))
            slide_rows = slice(slide_rows.start, self.row_count - start_row)
            self._move(-(clearance + depth) * step, speed * sampler.draw_scale(1, 5))
            progress = (np.concatenate(self.segments[first_segment:]) - origin) @ step
            inside = progress / (step @ step) - clearance
            # The surface follows the slide, with waves of up to a third of the depth.
            waves = np.linspace(0, sampler.integers(1, 9) * np.pi, len(inside[slide_rows]))
            inside[slide_rows] = depth * (1 + sampler.uniform(-0.33, 0.33) * np.sin(waves))
            if has_surface:
                rows, per_metre = slice(start_row, self.row_count), arm.force_scale / arm.reach
                self.surfaces.append(
                    Surface(rows, normal, stiffness * per_metre, inside * arm.reach)
                )
            self.hold(sampler.draw_scale(0.05, 3))

    def _slide(self, joint_from_tangent: Array) -> None:
        """Append strokes along a surface, which end where they began."""
        sampler, time = self._sampler, self._draw_time()
        rates = sampler.draw_scale(0.3, 3) * sampler.draw_factors(0.3, 3)
        strokes = np.sin(rates * time) * sampler.draw_direction() * sampler.draw_scale(0.02, 0.15)
        self._append(strokes @ joint_from_tangent.T * _compute_window(len(time), 1.0))

    def _get_position(self) -> Array:
        return self.segments[-1][-1]

    def _draw_time(self) -> Array:
        return TIME_STEP * np.arange(_count_rows(self._sampler.draw_scale(5, 60)))[:, None]

    def _append(self, displacement: Array) -> None:
        self.segments.append(self._get_position() + displacement)
        self.row_count += len(displacement)

    def _append_windowed(self, path: Array) -> None:
        """Append ``path``, faded in and out, and scaled to the task's speed and range."""
        path = path * _compute_window(len(path), self._sampler.uniform(0.5, 2.5))
        velocity = differentiate(path)
        limits = (
            0.6 * self._speed / velocity.std(),
            0.6 * self._acceleration / differentiate(velocity).std(),
            1.8 / abs(path).max(),
        )
        self._append(path * min(limits) * self._span * self._is_active)
        self.hold(self._sampler.exponential(self._dwell))

    def _move(self, step: Array, speed: float) -> None:
        distance = float(abs(step).max())
        speed = min(speed, np.sqrt(distance * self._acceleration) + 1e-6)
        ramp_time = speed / self._acceleration + 0.03
        profile = _compute_profile(distance / speed, ramp_time, ramp_time)
        if self._is_smooth:
            profile = _smooth_step(np.linspace(0, 1, len(profile) * 3 // 2))[:, None]
        self._append(profile * step)


def _count_rows(duration: float) -> int:
    return int(duration / TIME_STEP) + 2


def _smooth_step(progress: Array) -> Array:
    """Return the minimum-jerk polynomial of ``progress``, from 0 to 1."""
    return progress**3 * (10 - 15 * progress + 6 * progress**2)


def _compute_window(row_count: int, ramp_time: float) -> Array:
    """Return a factor that rises from 0 and falls to 0 in ``ramp_time``, s, shape (rows, 1)."""
    time = TIME_STEP * np.arange(row_count)[:, None]
    return _smooth_step((np.minimum(time, time[::-1]) / ramp_time).clip(0, 1))


def _compute_profile(cruise_time: float, start_time: float, stop_time: float) -> Array:
    """Return progress from 0 to 1 with a trapezoidal speed, shape (rows, 1). Times are in s."""
    time = TIME_STEP * np.arange(_count_rows(cruise_time + (start_time + stop_time) / 2) + 1)
    speed = np.minimum(time / start_time, time[::-1] / stop_time).clip(0, 1)
    return (np.cumsum(speed) / speed.sum())[:, None]
