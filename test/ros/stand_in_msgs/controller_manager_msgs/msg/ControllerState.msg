# For tests only: the fields that every distribution has and that robot_statics reads.
string name
string state
string type
string[] claimed_interfaces
string[] required_command_interfaces
string[] required_state_interfaces
