"""Runs a torch module fast, on named arrays: through OpenVINO on the CPU, and as a CUDA graph on a GPU."""
