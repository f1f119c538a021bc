"""The one exception that users are meant to see, and the failures of the machine that they can mend."""

import errno
import re

# Each library has its own exception for these, but they all say so in words.
_NO_MEMORY = re.compile(
    r"(can't|cannot|failed to|unable to) allocate|out of memory|insufficient memory|bad_alloc"
    r"|can't start new thread|failed to map segment",
    re.IGNORECASE,
)
_NO_SPACE = re.compile(r"no space left|disk is full|disk quota", re.IGNORECASE)


class InputError(ValueError):
    """Something that the user gave us is unusable. The message names the cause and the remedy."""


def gist(message: str) -> str:
    """A message whose numbers have changed is still the same message."""
    return re.sub(r"\d+", "", message)


def shortage(error: BaseException | None) -> str | None:
    """The message for an error that comes of too little memory or disk, whichever library raised or wrapped it."""
    if error is None or isinstance(error, InputError):
        return None
    text = (error.strerror or "") if isinstance(error, OSError) and error.errno else str(error)
    if isinstance(error, MemoryError) or _NO_MEMORY.search(text):
        return "There is too little memory. Close other programs, or use smaller frames."
    if _NO_SPACE.search(text) or getattr(error, "errno", None) == errno.EFBIG:
        return "The disk is full, or a file has reached its size limit. Free some space, or write to another disk."
    return shortage(error.__cause__ or error.__context__)
