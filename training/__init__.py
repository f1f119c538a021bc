"""Data, losses and the loop that make the weights. Runs from a checkout."""

import time

STARTED = time.monotonic()  # before torch is imported, which --minutes counts too
