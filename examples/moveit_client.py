"""Have a running node check and retime a plan, as a MoveIt pipeline would before it executes.

    python examples/moveit_client.py plan.csv checked.csv --payload 4 --com 0 0 0.15

With moveit_py, give `checked` the plan's `trajectory.get_robot_trajectory_msg().joint_trajectory`.
"""

import argparse
from collections.abc import Sequence

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from robot_statics_msgs.srv import CheckTrajectory
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

import robot_statics as rs

SERVICE = "robot_statics/check_trajectory"
REPLY_TIMEOUT = 70.0  # s. The node gives up on a request after 60 s.


def checked(
    node: Node,
    plan: JointTrajectory,
    payload: float | None,
    timeout: float = 10.0,
    *,
    com: Sequence[float] = (0.0, 0.0, 0.0),
    margin: float = 0.0,
) -> JointTrajectory:
    """Return the plan, slowed as far as the payload needs, or raise RuntimeError.

    The call has its own node and executor, so it is safe in a callback, and whatever spins ``node``
    goes on doing so.

    Args:
        node: Gives the context and the service's namespace.
        plan: The planner's trajectory.
        payload: Its mass, kg; None for the node's payload.
        timeout: How long to wait for the service to appear, s.
        com: The payload's centre of mass in the tool frame, m.
        margin: The fraction of every limit that must be left over: 0.1 is 10%.
    """
    request = CheckTrajectory.Request(trajectory=plan, retime=True, margin=float(margin))
    if payload is not None:
        request.payload.m, request.override_payload = float(payload), True
        request.payload.com.x, request.payload.com.y, request.payload.com.z = map(float, com)
    elif any(com):
        raise RuntimeError("com requires payload, the mass in kg.")
    name, context = f"{node.get_name()}_check", node.context
    caller = Node(name, context=context, use_global_arguments=False, enable_rosout=False)
    executor = SingleThreadedExecutor(context=context)
    try:
        executor.add_node(caller)
        client = caller.create_client(CheckTrajectory, node.resolve_service_name(SERVICE))
        if not client.wait_for_service(timeout_sec=timeout):
            raise RuntimeError(f"{client.srv_name} did not appear in {timeout:g} s.")
        future = client.call_async(request)
        executor.spin_until_future_complete(future, timeout_sec=REPLY_TIMEOUT)
    finally:
        executor.shutdown()
        caller.destroy_node()
    reply = future.result() if future.done() else None
    # success says that the check was made; feasible is its verdict.
    if reply is None or not (reply.success and reply.feasible):
        raise RuntimeError(reply.message if reply else "The node did not reply.")
    print(reply.message, "Not checked:", "; ".join(reply.unchecked) or "nothing")
    return reply.trajectory


def main() -> None:
    """Read a plan from a file in place of a planner, and write the result in place of moving."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("plan", help="a trajectory CSV")
    parser.add_argument("out", help="the checked trajectory")
    parser.add_argument("--payload", type=float, help="kg (default: the node's)")
    parser.add_argument(
        "--com", type=float, nargs=3, default=(0, 0, 0), help="in the tool frame, m"
    )
    parser.add_argument("--margin", type=float, default=0.0, help="fraction of each limit to spare")
    parser.add_argument("--timeout", type=float, default=10.0, help="wait for the node, s")
    args = parser.parse_args()
    waypoints = rs.read_trajectory(args.plan)
    if waypoints.wrench is not None:
        raise RuntimeError("A JointTrajectory holds no wrench: use robot-statics check instead.")
    plan = rs.trajectory_to_message(waypoints, JointTrajectory(points=[JointTrajectoryPoint()]))
    rclpy.init()
    try:
        node = Node("statics_client")
        result = checked(node, plan, args.payload, args.timeout, com=args.com, margin=args.margin)
    finally:
        rclpy.try_shutdown()
    rs.write_trajectory(rs.trajectory_from_message(result), args.out, [args.plan])


if __name__ == "__main__":
    try:
        main()
    except (rs.RobotStaticsError, RuntimeError) as error:
        raise SystemExit(str(error)) from None
