<?xml version="1.0"?>
<!--
  A SCARA with the layout of the Adept One: links of 0.425 m and 0.375 m. No masses are
  published, so masses, heights and ratings are plausible choices, not the vendor's.
-->
<robot name="scara">
  <material name="shell"><color rgba="0.75 0.77 0.8 1"/></material>
  <material name="drive"><color rgba="0.3 0.5 0.72 1"/></material>

  <link name="base_link">
    <inertial>
      <origin xyz="0 0 0.4"/>
      <mass value="40"/>
      <inertia ixx="2.3" iyy="2.3" izz="0.3" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.4" rpy="0 0 0"/>
      <geometry><cylinder radius="0.11" length="0.8"/></geometry>
      <material name="drive"/>
    </visual>
  </link>
  <link name="link1">
    <inertial>
      <origin xyz="0.19 0 0"/>
      <mass value="12"/>
      <inertia ixx="0.04" iyy="0.26" izz="0.28" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0.2125 0 0" rpy="0 1.5708 0"/>
      <geometry><cylinder radius="0.06" length="0.425"/></geometry>
      <material name="shell"/>
    </visual>
  </link>
  <link name="link2">
    <inertial>
      <origin xyz="0.17 0 0"/>
      <mass value="7"/>
      <inertia ixx="0.02" iyy="0.12" izz="0.13" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0" rpy="0 0 0"/>
      <geometry><cylinder radius="0.075" length="0.18"/></geometry>
      <material name="drive"/>
    </visual>
    <visual>
      <origin xyz="0.1875 0 0" rpy="0 1.5708 0"/>
      <geometry><cylinder radius="0.05" length="0.375"/></geometry>
      <material name="shell"/>
    </visual>
  </link>
  <link name="quill">
    <inertial>
      <origin xyz="0 0 0.3"/>
      <mass value="2"/>
      <inertia ixx="0.06" iyy="0.06" izz="0.0006" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.325" rpy="0 0 0"/>
      <geometry><cylinder radius="0.02" length="0.65"/></geometry>
      <material name="shell"/>
    </visual>
  </link>
  <link name="flange">
    <inertial>
      <origin xyz="0 0 0.01"/>
      <mass value="0.5"/>
      <inertia ixx="0.001" iyy="0.001" izz="0.002" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.01" rpy="0 0 0"/>
      <geometry><cylinder radius="0.045" length="0.02"/></geometry>
      <material name="drive"/>
    </visual>
  </link>
  <link name="tool0"/>

  <joint name="joint1" type="revolute">
    <parent link="base_link"/>
    <child link="link1"/>
    <origin xyz="0 0 0.85" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.617994" upper="2.617994" effort="200" velocity="5"/>
  </joint>
  <joint name="joint2" type="revolute">
    <parent link="link1"/>
    <child link="link2"/>
    <origin xyz="0.425 0 0" rpy="0 0 0"/>
    <axis xyz="0 0 -1"/>
    <limit lower="-2.565634" upper="2.565634" effort="120" velocity="5"/>
  </joint>
  <joint name="joint3" type="prismatic">
    <parent link="link2"/>
    <child link="quill"/>
    <origin xyz="0.375 0 -0.15" rpy="0 0 0"/>
    <axis xyz="0 0 -1"/>
    <limit lower="0" upper="0.5" effort="300" velocity="1"/>
  </joint>
  <joint name="joint4" type="revolute">
    <parent link="quill"/>
    <child link="flange"/>
    <origin xyz="0 0 0" rpy="0 0 0"/>
    <axis xyz="0 0 -1"/>
    <limit lower="-4.834562" upper="4.834562" effort="20" velocity="10"/>
  </joint>
  <joint name="tool_joint" type="fixed">
    <parent link="flange"/>
    <child link="tool0"/>
    <origin xyz="0 0 0" rpy="0 0 0"/>
  </joint>
</robot>
