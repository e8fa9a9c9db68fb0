<?xml version="1.0"?>
<!--
  A UR5e drawn with cylinders. Names, dimensions, masses and limits are Universal Robots' figures,
  from Universal_Robots_ROS2_Description 2.4.5 (BSD-3-Clause).
-->
<robot name="ur5e">
  <material name="shell"><color rgba="0.75 0.77 0.8 1"/></material>
  <material name="drive"><color rgba="0.3 0.5 0.72 1"/></material>

  <link name="world"/>
  <link name="base_link"/>
  <link name="base"/>
  <link name="base_link_inertia">
    <inertial>
      <origin xyz="0 0 0"/>
      <mass value="4"/>
      <inertia ixx="0.00443333156" iyy="0.00443333156" izz="0.0072" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.05" rpy="0 0 0"/>
      <geometry><cylinder radius="0.075" length="0.1"/></geometry>
      <material name="shell"/>
    </visual>
  </link>
  <link name="shoulder_link">
    <inertial>
      <origin xyz="0 -0.00193 -0.02561"/>
      <mass value="3.761"/>
      <inertia ixx="0.0102675" iyy="0.0102675" izz="0.00666" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0" rpy="0 0 0"/>
      <geometry><cylinder radius="0.06" length="0.13"/></geometry>
      <material name="drive"/>
    </visual>
  </link>
  <link name="upper_arm_link">
    <inertial>
      <origin xyz="-0.2125 0 0.11336"/>
      <mass value="8.058"/>
      <inertia ixx="0.0151074" iyy="0.1338858354167" izz="0.1338858354167" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.13" rpy="0 0 0"/>
      <geometry><cylinder radius="0.06" length="0.15"/></geometry>
      <material name="drive"/>
    </visual>
    <visual>
      <origin xyz="-0.2125 0 0.138" rpy="0 1.5708 0"/>
      <geometry><cylinder radius="0.045" length="0.425"/></geometry>
      <material name="shell"/>
    </visual>
    <visual>
      <origin xyz="-0.425 0 0.13" rpy="0 0 0"/>
      <geometry><cylinder radius="0.058" length="0.14"/></geometry>
      <material name="drive"/>
    </visual>
  </link>
  <link name="forearm_link">
    <inertial>
      <origin xyz="-0.2422 0 0.0265"/>
      <mass value="2.846"/>
      <inertia ixx="0.004095" iyy="0.0312093675833" izz="0.0312093675833" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.01" rpy="0 0 0"/>
      <geometry><cylinder radius="0.055" length="0.1"/></geometry>
      <material name="drive"/>
    </visual>
    <visual>
      <origin xyz="-0.1961 0 0.007" rpy="0 1.5708 0"/>
      <geometry><cylinder radius="0.037" length="0.3922"/></geometry>
      <material name="shell"/>
    </visual>
    <visual>
      <origin xyz="-0.3922 0 0.025" rpy="0 0 0"/>
      <geometry><cylinder radius="0.04" length="0.12"/></geometry>
      <material name="drive"/>
    </visual>
  </link>
  <link name="wrist_1_link">
    <inertial>
      <origin xyz="0 -0.01634 -0.0018"/>
      <mass value="1.37"/>
      <inertia ixx="0.0025599" iyy="0.0025599" izz="0.0021942" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0" rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.04" length="0.11"/></geometry>
      <material name="drive"/>
    </visual>
  </link>
  <link name="wrist_2_link">
    <inertial>
      <origin xyz="0 0.01634 -0.0018"/>
      <mass value="1.3"/>
      <inertia ixx="0.0025599" iyy="0.0025599" izz="0.0021942" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0" rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.04" length="0.11"/></geometry>
      <material name="drive"/>
    </visual>
  </link>
  <link name="wrist_3_link">
    <inertial>
      <origin xyz="0 0 -0.001159"/>
      <mass value="0.365"/>
      <inertia ixx="9.89041400833e-05" iyy="9.89041400833e-05" izz="0.0001321171875" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.0225" rpy="0 0 0"/>
      <geometry><cylinder radius="0.035" length="0.045"/></geometry>
      <material name="shell"/>
    </visual>
  </link>
  <link name="ft_frame"/>
  <link name="flange"/>
  <link name="tool0"/>

  <joint name="base_joint" type="fixed">
    <parent link="world"/>
    <child link="base_link"/>
    <origin xyz="0 0 0" rpy="0 0 0"/>
  </joint>
  <joint name="base_link-base_fixed_joint" type="fixed">
    <parent link="base_link"/>
    <child link="base"/>
    <origin xyz="0 0 0" rpy="0 0 3.141592653589793"/>
  </joint>
  <joint name="base_link-base_link_inertia" type="fixed">
    <parent link="base_link"/>
    <child link="base_link_inertia"/>
    <origin xyz="0 0 0" rpy="0 0 3.141592653589793"/>
  </joint>
  <joint name="shoulder_pan_joint" type="revolute">
    <parent link="base_link_inertia"/>
    <child link="shoulder_link"/>
    <origin xyz="0 0 0.1625" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.283185307179586" upper="6.283185307179586" effort="150" velocity="3.141592653589793"/>
  </joint>
  <joint name="shoulder_lift_joint" type="revolute">
    <parent link="shoulder_link"/>
    <child link="upper_arm_link"/>
    <origin xyz="0 0 0" rpy="1.5707963267948966 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.283185307179586" upper="6.283185307179586" effort="150" velocity="3.141592653589793"/>
  </joint>
  <joint name="elbow_joint" type="revolute">
    <parent link="upper_arm_link"/>
    <child link="forearm_link"/>
    <origin xyz="-0.425 0 0" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-3.141592653589793" upper="3.141592653589793" effort="150" velocity="3.141592653589793"/>
  </joint>
  <joint name="wrist_1_joint" type="revolute">
    <parent link="forearm_link"/>
    <child link="wrist_1_link"/>
    <origin xyz="-0.3922 0 0.1333" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.283185307179586" upper="6.283185307179586" effort="28" velocity="3.141592653589793"/>
  </joint>
  <joint name="wrist_2_joint" type="revolute">
    <parent link="wrist_1_link"/>
    <child link="wrist_2_link"/>
    <origin xyz="0 -0.0997 0" rpy="1.5707963267948966 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.283185307179586" upper="6.283185307179586" effort="28" velocity="3.141592653589793"/>
  </joint>
  <joint name="wrist_3_joint" type="revolute">
    <parent link="wrist_2_link"/>
    <child link="wrist_3_link"/>
    <origin xyz="0 0.0996 0" rpy="-1.5707963267948966 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.283185307179586" upper="6.283185307179586" effort="28" velocity="3.141592653589793"/>
  </joint>
  <joint name="wrist_3_link-ft_frame" type="fixed">
    <parent link="wrist_3_link"/>
    <child link="ft_frame"/>
    <origin xyz="0 0 0" rpy="3.141592653589793 0 0"/>
  </joint>
  <joint name="wrist_3-flange" type="fixed">
    <parent link="wrist_3_link"/>
    <child link="flange"/>
    <origin xyz="0 0 0" rpy="0 -1.5707963267948966 -1.5707963267948966"/>
  </joint>
  <joint name="flange-tool0" type="fixed">
    <parent link="flange"/>
    <child link="tool0"/>
    <origin xyz="0 0 0" rpy="1.5707963267948966 0 1.5707963267948966"/>
  </joint>
</robot>
