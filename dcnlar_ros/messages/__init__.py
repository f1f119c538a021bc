"""ROS's messages without ROS: encodings, pairing, calibration and drivers' topic names."""
