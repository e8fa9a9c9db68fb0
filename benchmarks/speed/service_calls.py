"""Call each of the node's services, with a long trajectory. Arguments: its namespace, its URDF.

This is a process of its own, so that building the requests never holds up the joint states.
"""

import sys
from pathlib import Path

import rclpy
from rclpy.duration import Duration
from robot_statics_msgs.srv import CheckTrajectory, ComputeTorques, GetCompliance, SetPayload
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from benchmarks.speed.arms import Arm


def plan(subject: Arm, seconds: float) -> JointTrajectory:
    """Return a hundred waypoints for each second."""
    points = [
        JointTrajectoryPoint(
            positions=q.tolist(),
            velocities=v.tolist(),
            accelerations=a.tolist(),
            time_from_start=Duration(seconds=time).to_msg(),
        )
        for time, q, v, a in zip(*subject.motion(seconds, 100)[:4], strict=True)
    ]
    return JointTrajectory(joint_names=subject.names, points=points)


def main(namespace: str, urdf: str) -> None:
    """Make the calls one after another, and stop at one that fails."""
    trajectory, long = (plan(Arm.from_urdf(Path(urdf)), seconds) for seconds in (10, 100))
    calls = [
        ("get_compliance", GetCompliance, {}),
        ("compute_torques", ComputeTorques, {}),
        ("check_trajectory", CheckTrajectory, {"trajectory": trajectory, "fill_effort": True}),
        ("check_trajectory", CheckTrajectory, {"trajectory": trajectory, "fastest": True}),
        ("check_trajectory", CheckTrajectory, {"trajectory": long, "fill_effort": True}),
        ("set_payload", SetPayload, {}),
        ("tare", Trigger, {}),
        ("clear_tare", Trigger, {}),
    ]
    rclpy.init()
    node = rclpy.create_node("client", namespace=namespace)
    for name, kind, fields in calls:
        client = node.create_client(kind, f"robot_statics/{name}")
        client.wait_for_service(10)
        future = client.call_async(kind.Request(**fields))
        rclpy.spin_until_future_complete(node, future, timeout_sec=60)
        reply = future.result()
        # The arm is moving, so a tare is refused.
        if reply is None or reply.success == (name == "tare"):
            raise SystemExit(f"{name}: {reply.message if reply else 'no reply'}")
    rclpy.shutdown()


if __name__ == "__main__":
    main(*sys.argv[1:])
