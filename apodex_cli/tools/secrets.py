"""What the tools need to know of the secrets that the jail masks."""

from sandbox.secrets.jail import HOW_TO_SHOW
from sandbox.secrets.numbering import PLACEHOLDER

_EXPLANATION = f"[Each [secret-N] stands for a value that is withheld from you. {HOW_TO_SHOW}]"


def explained(text: str) -> str:
    return f"{text}\n{_EXPLANATION}" if PLACEHOLDER.search(text) and _EXPLANATION not in text else text
