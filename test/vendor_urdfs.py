"""The vendors' descriptions, each with the tool frames to try. None is the default one."""

TOOLS = {
    "ariac_rail_and_ceiling": ["floor_tool0", "ceiling_tool0"],
    "baxter_dual_arm": ["left_gripper", "right_gripper"],
    "fanuc_m10ia_no_inertials": [None],
    "fr3_hand": ["fr3_hand_tcp", "fr3_rightfinger"],
    "iiwa14": [None],
    "kinova_gen3": ["end_effector_link"],
    "kinova_gen3_robotiq_2f85": ["gen3_end_effector_link", "gen3_robotiq_85_right_finger_tip_link"],
    "open_manipulator_x": ["end_effector_link"],
    "panda_no_inertials": ["panda_link8"],
    "rrbot_transmissions": [None],
    "scara": [None],
    "so101": ["gripper_frame_link"],
    "tiago_ros2": ["arm_tool_link"],
    "ur3": [None],
    "ur5e": [None],
}
CASES = [(name, tool) for name, tools in TOOLS.items() for tool in tools]
