"""Generated scenes and sensor faults, for the demo, the tests and training."""
