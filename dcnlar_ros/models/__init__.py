"""The papers as torch modules, the steps before and after them, and their weights."""
