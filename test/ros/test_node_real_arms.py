"""The node on real recordings, and on the vendors' descriptions."""

import numpy as np
from mujoco_reference import MujocoReference
from node_rig import PERIOD, Rig
from plans import UR_POSE
from pytest import approx
from ros_harness import LATCHED, joint_state, wrench_stamped
from rosbags.rosbag2 import Reader
from small_urdfs import pendulum_urdf
from vendor_urdfs import CASES

# isort: split
from rclpy.serialization import deserialize_message
from robot_statics_msgs.srv import ComputeTorques
from sensor_msgs.msg import JointState
from std_msgs.msg import String

import robot_statics as rs
from robot_statics.mechanics.kinematics import random_poses


def test_a_real_bag_over_dds_gives_the_numbers_of_replay(library, tmp_path):
    robot, bag = tmp_path / "ur16e.yaml", library.directory / "ur16e/ur16e_plug_ros2_mcap"
    rs.save_robot(library.calibrate_robot("ur16e", "press_once"), robot)
    with Reader(bag) as reader:
        topics = [link for link in reader.connections if link.msgtype.endswith("JointState")]
        states = [deserialize_message(bytes(m), JointState) for _, _, m in reader.messages(topics)]
    offline = rs.replay(robot, bag)
    with Rig(robot=robot) as rig:
        rig.connect(offline.robot.joints, UR_POSE).feed(states)
        rig.answers(states[-1])
        assert rig.wrenches() == approx(offline.wrench, abs=1e-9)
        for name in ("gravity_torque", "external_torque"):
            live = [message.effort for message in rig.outputs[name]]
            assert np.array(live) == approx(getattr(offline, name), abs=1e-9)
        estimates = rig.outputs["estimate"]
        assert np.sqrt([m.covariance[::7] for m in estimates]) == approx(offline.sigma)
        assert [m.contact for m in estimates] == offline.contact.tolist()


def test_every_vendors_description_in_one_running_node(shared):
    with Rig(robot_description=pendulum_urdf()) as rig:
        rig.connect(["hinge"], [0])
        for name, tool in CASES:
            text = (shared / f"urdfs/{name}.urdf").read_text()
            robot = rs.load_robot(None, tool_frame=tool, description=text)
            # A tool frame can only be set for a description that has it.
            bridge = pendulum_urdf().replace('"tool"', f'"{robot.tool_frame}"')
            rig.load(bridge.replace('"base"', '"mount"'), {"tool_frame": robot.tool_frame})
            rig.describe(text)
            (q,) = random_poses(robot, 1)
            rig.connect(robot.joints, q)
            if robot.has_mass:
                expected = MujocoReference(text, robot.joints).torque(q)
                assert rig.hold(q, seconds=PERIOD).gravity_torque == approx(expected, abs=1e-7), (
                    name
                )
            else:
                rig.diagnostic("no mass")
            rig.describe(bridge.replace('"base"', '"mount"'))


def test_two_nodes_serve_baxters_arms_from_one_topic(peer, shared):
    text = (shared / "urdfs/baxter_dual_arm.urdf").read_text()
    description = peer.publisher(String, "/robot_description", LATCHED, readers=0)
    description.publish(String(data=text))
    common = {"joint_states": "/joint_states", "robot_description": "/robot_description"}
    arms, inboxes = [], []
    for side in ("left", "right"):
        peer.start_node(namespace=side, remap=common, tool_frame=f"{side}_gripper")
        arms.append(rs.load_robot(None, tool_frame=f"{side}_gripper", description=text).joints)
        inboxes.append(peer.subscribe(JointState, f"/{side}/robot_statics/gravity_torque"))
    names, q = [*arms[0], *arms[1]], np.linspace(-0.7, 0.7, 14)
    states = peer.publisher(JointState, "/joint_states", readers=2)
    peer.repeat(lambda: states.publish(joint_state(1, names, q)), *inboxes)
    assert [*inboxes[0][0].name, *inboxes[1][0].name] == names
    found = [*inboxes[0][0].effort, *inboxes[1][0].effort]
    assert found == approx(MujocoReference(text, names).torque(q), abs=1e-7)


def test_a_pitch_moment_loads_the_yaw_motor_and_still_reads_as_pitch():
    with Rig(robot="parallel_wrist", joint_states_side="motor") as rig:
        theta, pitch = np.radians([30, 30]), [0, 0, 0, 0, 0, 1]
        rig.connect(["yaw_motor", "pitch_motor"], theta).hold(theta, seconds=PERIOD)
        request = ComputeTorques.Request(wrench=wrench_stamped(pitch).wrench)
        on_yaw, on_pitch = rig.ask(ComputeTorques, "compute_torques", request).motor_torque
        assert on_yaw / on_pitch == approx(0.31, abs=0.005)
        out = rig.hold(theta, [-0.3397, -1.1060])
        assert out.external_torque == approx([0, 1], abs=1e-3)
        assert out.wrench == approx(pitch, abs=0.005)
