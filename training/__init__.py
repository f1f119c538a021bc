"""Data, losses and the loop that make the weights. Runs from a checkout."""
