"""Parameters show the value in force, take effect when set, and load again from a dump."""

import math

import pytest
import yaml
from node_rig import LEVEL, Rig
from pytest import approx
from ros_harness import LATCHED, NodeProcess, rclpy, wrench_stamped
from small_urdfs import pendulum_urdf

# isort: split
from geometry_msgs.msg import InertiaStamped
from rcl_interfaces.srv import DescribeParameters, GetParameters, ListParameters, SetParameters
from rclpy import parameter
from std_srvs.srv import Trigger

from robot_statics.model.settings import KEYS
from robot_statics.ros.parameter_files import retarget_parameter_files

COMMAND = {"source": "gravity", "joints": ["hinge"], "hardware_adds_gravity": False}


def weight(rig):
    """The gravity torque of the level pendulum, in multiples of its own."""
    return rig.hold(0, seconds=0.01).gravity_torque[0] / LEVEL


def robot_file(folder, name, **keys):
    (folder / "arm.urdf").write_text(pendulum_urdf())
    (folder / name).write_text(yaml.safe_dump({"urdf": "arm.urdf", **keys}))
    return str(folder / name)


def dump(peer, node):
    """Return what `ros2 param dump` prints."""
    names = peer.call(ListParameters, f"{node}/list_parameters").result.names
    reply = peer.call(GetParameters, f"{node}/get_parameters", GetParameters.Request(names=names))
    tree = {}
    for name, value in zip(names, reply.values, strict=True):
        *sections, leaf = name.split(".")
        branch = tree
        for section in sections:
            branch = branch.setdefault(section, {})
        branch[leaf] = parameter.parameter_value_to_python(value)
    return yaml.dump({f"/{node}": {"ros__parameters": tree}}, default_flow_style=False)


def test_every_key_is_a_described_parameter(rig):
    request = DescribeParameters.Request(names=list(KEYS))
    described = rig.ask(DescribeParameters, "describe_parameters", request).descriptors
    assert {d.name: d.description for d in described} == {n: k.description for n, k in KEYS.items()}


def test_parameters_change_the_running_model_or_are_refused_with_the_cause(pendulum):
    for values, words in (
        ({"tool_frame": "tol"}, "Did you mean 'tool'"),
        ({"payload.mas": 1.0}, "Did you mean 'payload.mass'"),
        ({"stiffness": [1.0, 2.0], "payload.mass": 5.0}, "2 numbers"),
        ({"command.source": "gravity"}, "Restart"),
        ({"URDF": "scara"}, "Restart"),
        ({"robot_description": "<robot/>"}, "on the topic"),
    ):
        reply = pendulum.set_parameters(values)
        assert not reply.successful
        assert words in reply.reason
    assert pendulum.get_parameters("payload.mass", "stiffness", "tool_frame") == [0, "", "tool"]
    assert pendulum.set_parameters({"payload.com": "0.5, 0, 0"}).successful
    assert pendulum.set_parameters({"payload.mass": 1}).successful
    assert weight(pendulum) == approx(3)
    assert pendulum.set_parameters({"aliases.Tip": "tool"}).successful
    assert pendulum.get_parameters("aliases", "aliases.Tip") == [["Tip: tool"], "tool"]


def test_the_service_the_topic_and_the_parameters_share_one_payload(pendulum):
    assert pendulum.set_parameters({"payload.mass": 1.0}).successful
    pendulum.set_payload(3)
    assert pendulum.set_parameters({"payload.com": [0.5, 0.0, 0.0]}).successful
    assert (pendulum.get_parameters("payload.mass"), weight(pendulum)) == ([3], approx(7))
    assert pendulum.set_parameters({"stiffness": 100.0}).successful
    assert weight(pendulum) == approx(7)
    assert pendulum.set_parameters({"payload.mass": 1.0}).successful
    assert weight(pendulum) == approx(3)
    message = InertiaStamped()
    message.header.frame_id, message.inertia.m, message.inertia.com.x = "rod", 2.0, 0.25
    pendulum.publisher(InertiaStamped, "robot_statics/set_payload").publish(message)
    pendulum.payloads.wait_for(lambda payload: payload.inertia.com.x == -0.25)
    assert pendulum.get_parameters("payload.mass", "payload.com") == [2, [-0.25, 0, 0]]
    assert weight(pendulum) == approx(2)


def test_a_sensors_tare_shows_in_its_parameter_and_outlives_a_new_model(rig):
    rig.load(pendulum_urdf(), {"force_sensor.mass": 0.0}).hold(0, seconds=0.01)
    rig.inputs["force_sensor"].publish(wrench_stamped([1, 2, 3, 0, 0, 0]))
    rig.outputs["compensated_wrench"].wait()
    assert rig.ask(Trigger, "tare_force_sensor").success
    assert rig.set_parameters({"stiffness": 100.0}).successful
    assert rig.get_parameters("force_sensor.bias") == [[1, 2, 3, 0, 0, 0]]
    assert rig.set_parameters({"force_sensor.bias": [0.0] * 6}).successful
    assert rig.get_parameters("force_sensor.bias") == [[0] * 6]


def test_a_dump_loads_into_the_running_node_and_starts_an_equal_one(tmp_path):
    if not hasattr(parameter, "parameter_dict_from_yaml_file"):
        pytest.skip("Humble keeps this part of `ros2 param` in ros2cli")
    keys = {"aliases": {"Tip": "tool", "a.b": "rod"}, "transmissions": [], "command": COMMAND}
    keys |= {"friction": {"viscous": {"hinge": 1e-5}}, "stiffness": 9}
    file = robot_file(tmp_path, "arm.yaml", **keys, stiffness_is_illustrative=True)
    with Rig({"aliases.End": "tool"}, robot=file) as rig:
        rig.connect(["hinge"], [0]).set_payload(1, (0.5, 0, 0))
        text = dump(rig, "robot_statics")
        (tmp_path / "dump.yaml").write_text(text)
        rig.set_payload(0)
        loaded = parameter.parameter_dict_from_yaml_file(
            tmp_path / "dump.yaml", True, ["/robot_statics"]
        )
        loaded.pop("start_type_description_service", None)  # rclpy's own, and read-only.
        request = SetParameters.Request(parameters=list(loaded.values()))
        results = rig.ask(SetParameters, "set_parameters", request).results
        assert [result.reason for result in results if not result.successful] == []
        assert (dump(rig, "robot_statics"), weight(rig)) == (text, approx(3))
        other = robot_file(tmp_path, "other.yaml", command=COMMAND)
        assert "effort command" in rig.set_parameters({"robot": other}).reason
        arguments = ["--params-file", str(tmp_path / "dump.yaml"), "-r", "__ns:=/left"]
        rig.nodes.append(NodeProcess(arguments, rig.environment))
        assert dump(rig, "left/robot_statics") == f"/left{text}"
    shown = yaml.safe_load(text)["/robot_statics"]["ros__parameters"]
    assert (shown["stiffness"], shown["effort"]["gain"], shown["input_timeout"]) == (9, "", 0.5)


@pytest.mark.parametrize(
    ("sections", "expected"),
    [
        (["robot_statics"], "robot_statics"),
        (["/right/robot_statics"], "/right/robot_statics"),
        (["/**", "/robot_statics", "/planner"], "/robot_statics"),
        (["/left/robot_statics", "/right/robot_statics"], "/left/robot_statics"),
        (["/**", "/right/robot_statics"], "/**"),
        (["/planner"], None),
    ],
)
def test_a_namespaced_node_takes_the_section_that_is_meant_for_it(
    peer, tmp_path, sections, expected
):
    content = {name: {"ros__parameters": {"robot": name}} for name in sections}
    (tmp_path / "in.yaml").write_text(yaml.safe_dump(content))
    arguments = ["--ros-args", "--params-file", str(tmp_path / "in.yaml")]
    node = rclpy.create_node(
        "robot_statics",
        namespace="left",
        context=peer.context,
        cli_args=retarget_parameter_files(arguments, tmp_path),
        automatically_declare_parameters_from_overrides=True,
    )
    peer.cleanup.callback(node.destroy_node)
    assert node.get_parameter_or("robot").value == expected


def test_the_robot_is_replaced_while_it_runs_but_no_new_xacro_is_expanded(pendulum, tmp_path):
    trace = tmp_path / "trace"
    macro = pendulum_urdf(rpy=(f"${{python.__builtins__['open']('{trace}', 'w')}}", 0, 0))
    (tmp_path / "arm.xacro").write_text(macro)
    (tmp_path / "indirect.yaml").write_text("urdf: arm.xacro")
    for file, words in (
        (tmp_path / "arm.xacro", "xacro"),
        (tmp_path / "indirect.yaml", "xacro"),
        (tmp_path / "none.yaml", "neither a file"),
        (robot_file(tmp_path, "commanding.yaml", command=COMMAND), "effort command"),
    ):
        reason = pendulum.set_parameters({"robot": str(file)}).reason
        assert words in reason
        assert "could not expand" not in reason
    assert (trace.exists(), pendulum.get_parameters("robot")) == (False, [""])
    for mass in 1, 2:  # The same file, written anew.
        file = robot_file(tmp_path, "arm.yaml", payload={"mass": mass, "com": [0.5, 0, 0]})
        assert pendulum.set_parameters({"robot": file}).successful
        assert weight(pendulum) == approx(1 + 2 * mass)
    pendulum.set_payload(3, (0.5, 0, 0))
    assert pendulum.set_parameters({"robot": ""}).successful
    assert (weight(pendulum), pendulum.get_parameters("effort.gain")) == (approx(7), [1])


def test_a_frame_that_the_urdf_lacks_is_put_in_tf(pendulum):
    TFMessage = pytest.importorskip("tf2_msgs.msg").TFMessage
    tip = {"parent": "tool", "xyz": [0.1, 0.0, 0.0], "rpy": [0.0, 0.0, 1.0]}
    values = {f"frames.tip.{field}": value for field, value in tip.items()}
    assert pendulum.set_parameters(values | {"tool_frame": "tip"}).successful
    assert pendulum.hold(0, LEVEL).estimate.header.frame_id == "tip"
    (link,) = pendulum.subscribe(TFMessage, "/tf_static", LATCHED).wait()[0].transforms
    assert (link.header.frame_id, link.child_frame_id) == ("tool", "tip")
    assert (link.transform.translation.x, link.transform.rotation.z) == approx((0.1, math.sin(0.5)))
