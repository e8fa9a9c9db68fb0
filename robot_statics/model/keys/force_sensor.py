"""Keys of a wrist force sensor."""

from robot_statics.model.keys.declaration import Key

# fmt: off
KEYS = (
    Key("force_sensor.mass", "number",
        "Mass beyond the sensor, without the declared payload, kg. "
        "Unset, the sensor is not compensated.", low=0, high=1e5),
    Key("force_sensor.com", "vector", "Its centre of mass in the tool frame, m.",
        [0.0, 0.0, 0.0], low=-100, high=100, size=3),
    Key("force_sensor.bias", "vector",
        "What the sensor reads with no load, as a wrench in the tool frame, N and N m.",
        [0.0] * 6, size=6),
    Key("force_sensor.includes_payload", "flag",
        "False if the driver has already taken the declared payload out of the reading.", True),
)
# fmt: on
