"""Metrics, test protocols and the classical fills to compare with."""
