"""One line of `apodex doctor`."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    subject: str
    verdict: Literal["ok", "note", "fault"]
    """Only a fault stops a run."""
    text: str
    """With the remedy, unless all is well."""
