<?xml version="1.0"?>
<!--
  Two links of 2 m and 1 m in a level plane, after the statics examples of Lynch and Park,
  Modern Robotics. Masses (uniform rods) and limits are illustrative.
-->
<robot name="planar_2r">
  <material name="shell"><color rgba="0.75 0.77 0.8 1"/></material>
  <material name="drive"><color rgba="0.3 0.5 0.72 1"/></material>

  <link name="base_link">
    <visual>
      <origin xyz="0 0 -0.1" rpy="0 0 0"/>
      <geometry><cylinder radius="0.12" length="0.1"/></geometry>
      <material name="drive"/>
    </visual>
  </link>
  <link name="link1">
    <inertial>
      <origin xyz="1 0 0"/>
      <mass value="4"/>
      <inertia ixx="0.005" iyy="1.336" izz="1.336" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="1 0 0" rpy="0 1.5708 0"/>
      <geometry><cylinder radius="0.05" length="2"/></geometry>
      <material name="shell"/>
    </visual>
  </link>
  <link name="link2">
    <inertial>
      <origin xyz="0.5 0 0"/>
      <mass value="2"/>
      <inertia ixx="0.0016" iyy="0.1675" izz="0.1675" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0" rpy="0 0 0"/>
      <geometry><cylinder radius="0.08" length="0.14"/></geometry>
      <material name="drive"/>
    </visual>
    <visual>
      <origin xyz="0.5 0 0" rpy="0 1.5708 0"/>
      <geometry><cylinder radius="0.04" length="1"/></geometry>
      <material name="shell"/>
    </visual>
  </link>
  <link name="tool0"/>

  <joint name="joint1" type="revolute">
    <parent link="base_link"/>
    <child link="link1"/>
    <origin xyz="0 0 0" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.283185" upper="6.283185" effort="150" velocity="3"/>
  </joint>
  <joint name="joint2" type="revolute">
    <parent link="link1"/>
    <child link="link2"/>
    <origin xyz="2 0 0" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.283185" upper="6.283185" effort="60" velocity="3"/>
  </joint>
  <joint name="tool_joint" type="fixed">
    <parent link="link2"/>
    <child link="tool0"/>
    <origin xyz="1 0 0" rpy="0 0 0"/>
  </joint>
</robot>
