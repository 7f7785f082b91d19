"""The errors a user can act on. Each message is one sentence that names the cause."""

import re

_UNPRINTABLE = re.compile("[\0-\t\v-\x1f\x7f-\x9f\ud800-\udfff]")


class InputError(ValueError):
    """The input cannot be used as it is. The message is shown to the user, so it holds no patient name or ID."""

    def __str__(self) -> str:
        """It may quote a damaged file, and goes to terminals and databases."""
        return _UNPRINTABLE.sub("?", super().__str__())
