"""Runs a torch module on the CPU or on CUDA."""
