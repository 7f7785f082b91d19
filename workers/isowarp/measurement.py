"""A figure about a result, or the reason why there is none."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Measurement:
    """`value` is set only when `state` is "measured", so missing evidence cannot be taken for a good figure."""

    name: str
    label: str
    state: Literal["measured", "failed", "not_applicable"]
    value: float | None = None
    unit: str = ""
    note: str = ""
    limit: float | None = None
    """The tolerance in force, in the same unit. `limit_is` says on which side of it the value should lie."""
    structure: str = ""
    """The structure that was measured; empty for the whole region."""
    limit_is: Literal["most", "least"] = "most"

    @property
    def within_limit(self) -> bool | None:
        """None without a limit, or where the measurement does not apply. A failed one is never within its limit."""
        if self.limit is None or self.state == "not_applicable":
            return None
        if self.value is None:
            return False
        # Callers ask `is False`, which NumPy's own booleans never are.
        return bool(self.value <= self.limit if self.limit_is == "most" else self.value >= self.limit)
