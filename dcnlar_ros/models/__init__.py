"""The papers as torch modules, the steps they share, and their weights."""
