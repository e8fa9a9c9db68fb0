<?xml version="1.0"?>
<!--
  The output side of a two-motor parallel wrist, after DexWrist (Peticco et al., RA-L 2026): yaw
  about x, then pitch about z, within 40 degrees. The tool frame is the centre of rotation.
  Masses, sizes and speeds are illustrative.
-->
<robot name="parallel_wrist">
  <material name="shell"><color rgba="0.75 0.77 0.8 1"/></material>
  <material name="drive"><color rgba="0.3 0.5 0.72 1"/></material>

  <link name="base_link">
    <inertial>
      <origin xyz="0 -0.06 0"/>
      <mass value="0.7"/>
      <inertia ixx="0.001" iyy="0.0006" izz="0.001" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 -0.07 0" rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.04" length="0.08"/></geometry>
      <material name="drive"/>
    </visual>
  </link>
  <link name="yaw_link">
    <inertial>
      <origin xyz="0 0 0"/>
      <mass value="0.1"/>
      <inertia ixx="0.0004" iyy="0.0004" izz="0.0004" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0" rpy="0 1.5708 0"/>
      <geometry><cylinder radius="0.012" length="0.07"/></geometry>
      <material name="shell"/>
    </visual>
  </link>
  <link name="pitch_link">
    <inertial>
      <origin xyz="0 0 0"/>
      <mass value="0.2"/>
      <inertia ixx="0.0008" iyy="0.0005" izz="0.0008" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0" rpy="0 0 0"/>
      <geometry><cylinder radius="0.012" length="0.07"/></geometry>
      <material name="shell"/>
    </visual>
    <visual>
      <origin xyz="0 0.025 0" rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.015" length="0.05"/></geometry>
      <material name="shell"/>
    </visual>
    <visual>
      <origin xyz="0 0.05 0" rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.035" length="0.01"/></geometry>
      <material name="drive"/>
    </visual>
  </link>
  <link name="tool0"/>

  <joint name="yaw_joint" type="revolute">
    <parent link="base_link"/>
    <child link="yaw_link"/>
    <origin xyz="0 0 0" rpy="0 0 0"/>
    <axis xyz="1 0 0"/>
    <limit lower="-0.698132" upper="0.698132" effort="3.75" velocity="10"/>
  </joint>
  <joint name="pitch_joint" type="revolute">
    <parent link="yaw_link"/>
    <child link="pitch_link"/>
    <origin xyz="0 0 0" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-0.698132" upper="0.698132" effort="3.75" velocity="10"/>
  </joint>
  <joint name="tool_joint" type="fixed">
    <parent link="pitch_link"/>
    <child link="tool0"/>
    <origin xyz="0 0 0" rpy="0 0 0"/>
  </joint>
</robot>
