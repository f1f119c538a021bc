"""Accuracy and speed figures for the docs. Run each from a checkout: python -m benchmarks.NAME"""
