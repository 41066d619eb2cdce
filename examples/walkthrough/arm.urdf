<?xml version="1.0"?>
<!-- A made-up arm of six joints, for the walk-through. Each link is a solid cylinder. -->
<robot name="my_arm">
  <link name="base">
    <inertial>
      <origin xyz="0 0 0.06"/><mass value="4"/>
      <inertia ixx="0.0129" iyy="0.0129" izz="0.0162" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><origin xyz="0 0 0.06"/><geometry><cylinder radius="0.09" length="0.12"/></geometry></collision>
  </link>
  <joint name="joint_1" type="revolute">
    <parent link="base"/><child link="turret"/><origin xyz="0 0 0.12"/><axis xyz="0 0 1"/>
    <limit lower="-3.1" upper="3.1" effort="150" velocity="2.1"/>
  </joint>
  <link name="turret">
    <inertial>
      <origin xyz="0 0 0.07"/><mass value="4"/>
      <inertia ixx="0.0122" iyy="0.0122" izz="0.0112" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><origin xyz="0 0 0.07"/><geometry><cylinder radius="0.075" length="0.14"/></geometry></collision>
  </link>
  <joint name="joint_2" type="revolute">
    <parent link="turret"/><child link="upper_arm"/><origin xyz="0 0 0.14"/><axis xyz="0 1 0"/>
    <limit lower="-2.2" upper="2.2" effort="150" velocity="2.1"/>
  </joint>
  <link name="upper_arm">
    <inertial>
      <origin xyz="0 0 0.225"/><mass value="6"/>
      <inertia ixx="0.107" iyy="0.107" izz="0.0108" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><origin xyz="0 0 0.225"/><geometry><cylinder radius="0.06" length="0.45"/></geometry></collision>
  </link>
  <joint name="joint_3" type="revolute">
    <parent link="upper_arm"/><child link="elbow"/><origin xyz="0 0 0.45"/><axis xyz="0 1 0"/>
    <limit lower="-2.6" upper="2.6" effort="100" velocity="2.6"/>
  </joint>
  <link name="elbow">
    <inertial>
      <origin xyz="0 0 0.075"/><mass value="2"/>
      <inertia ixx="0.005" iyy="0.005" izz="0.0025" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><origin xyz="0 0 0.075"/><geometry><cylinder radius="0.05" length="0.15"/></geometry></collision>
  </link>
  <joint name="joint_4" type="revolute">
    <parent link="elbow"/><child link="forearm"/><origin xyz="0 0 0.15"/><axis xyz="0 0 1"/>
    <limit lower="-3.1" upper="3.1" effort="30" velocity="3.1"/>
  </joint>
  <link name="forearm">
    <inertial>
      <origin xyz="0 0 0.135"/><mass value="2"/>
      <inertia ixx="0.0132" iyy="0.0132" izz="0.00202" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><origin xyz="0 0 0.135"/><geometry><cylinder radius="0.045" length="0.27"/></geometry></collision>
  </link>
  <joint name="joint_5" type="revolute">
    <parent link="forearm"/><child link="wrist"/><origin xyz="0 0 0.27"/><axis xyz="0 1 0"/>
    <limit lower="-2.2" upper="2.2" effort="30" velocity="3.1"/>
  </joint>
  <link name="wrist">
    <inertial>
      <origin xyz="0 0 0.045"/><mass value="1"/>
      <inertia ixx="0.00107" iyy="0.00107" izz="0.0008" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><origin xyz="0 0 0.045"/><geometry><cylinder radius="0.04" length="0.09"/></geometry></collision>
  </link>
  <joint name="joint_6" type="revolute">
    <parent link="wrist"/><child link="hand"/><origin xyz="0 0 0.09"/><axis xyz="0 0 1"/>
    <limit lower="-3.1" upper="3.1" effort="20" velocity="3.1"/>
  </joint>
  <link name="hand">
    <inertial>
      <origin xyz="0 0 0.02"/><mass value="0.4"/>
      <inertia ixx="0.000213" iyy="0.000213" izz="0.00032" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><origin xyz="0 0 0.02"/><geometry><cylinder radius="0.04" length="0.04"/></geometry></collision>
  </link>
  <joint name="mount" type="fixed"><parent link="hand"/><child link="flange"/><origin xyz="0 0 0.04"/></joint>
  <link name="flange"/>
</robot>
