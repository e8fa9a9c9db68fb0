"""A UR5e's pick-and-place that is fine with 2 kg and overheats its shoulder with 4 kg.

python examples/pick_and_place.py
"""

import numpy as np

import robot_statics as rs

SHOULDER = "shoulder_lift_joint"
RATING = 47.0  # N m RMS. Universal Robots publishes no continuous rating: this one is assumed.
ABOVE, PICK, PLACE = (0.4, 0.3, 0.2), (0.4, 0.3, 0.1), (-0.3, 0.4, 0.15)
POINTING_DOWN = np.diag([1.0, -1.0, -1.0])
ELBOW_UP = (0.4, -1.4, 1.9, -2.1, -1.6, -1.2)
MOVE_TIMES = (0.25, 0.25, 1.0, 1.0)  # s


def plan(robot: rs.Robot) -> rs.Trajectory:
    """Return one cycle, which stops at every place."""
    poses = [np.array(ELBOW_UP)]
    for place in (ABOVE, PICK, ABOVE, PLACE, ABOVE):
        solution = rs.inverse_kinematics(robot, place, POINTING_DOWN, start=poses[-1])
        if not solution.success:
            raise SystemExit(f"{place} is out of reach.")
        poses.append(solution.q)
    q = np.array(poses[1:])
    return rs.Trajectory(robot.joints, np.cumsum([0, *MOVE_TIMES]), q, 0 * q, 0 * q)


def main() -> None:
    """Check both payloads, and find what cures the heavier one."""
    robot = rs.load_robot("ur5e", {"limits.continuous_effort": {SHOULDER: RATING}})
    cycle, shoulder = plan(robot), robot.joints.index(SHOULDER)
    light, heavy = (rs.Payload(mass, com=(0, 0, 0.05)) for mass in (2, 4))
    for payload in (light, heavy):
        check = rs.check_trajectory(robot, cycle, payload=payload)
        print(
            f"{payload.mass:g} kg: the shoulder peaks at {check.peak_torque[shoulder]:.0f} of "
            f"{robot.limits.effort[shoulder]:.0f} N m, with an RMS of "
            f"{check.rms_torque[shoulder]:.1f} of {RATING:.0f}.\n  {check.summary}"
        )
    capacity = rs.payload_capacity(robot, cycle, heavy.com)
    print(f"At this speed it can carry {capacity.value:.2f} kg, set by {capacity.joint}.")
    print(f"Slower, with 4 kg: {rs.retime(robot, cycle, payload=heavy).summary}")


if __name__ == "__main__":
    main()
