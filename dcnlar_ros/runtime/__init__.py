"""Runs a method fast: through OpenVINO on the CPU, and as a CUDA graph on a GPU."""
