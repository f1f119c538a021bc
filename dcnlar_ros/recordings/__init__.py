"""Bags and folders, in and out."""
