"""The one exception that users are meant to see."""

import re


class InputError(ValueError):
    """Something that the user gave us is unusable. The message names the cause and the remedy."""


def gist(message: str) -> str:
    """A message whose numbers have changed is still the same message."""
    return re.sub(r"\d+", "", message)
