"""Whether a served model takes pictures. Where the server does not say, its answer to the first one tells."""

import re
from collections.abc import Sequence

from inference.conversation import CannotSee, Turn, pictures_in
from inference.endpoint_client import Client, Refused, ServerError
from inference.endpoint_servers import ServedModel

_ABOUT_PICTURES = re.compile(r"image|\bvision|multi-?modal", re.I)


class Sight:
    """Shared by a model's conversations."""

    def __init__(self, served: ServedModel, client: Client) -> None:
        self.fault = "The server says that it takes only text." if served.sees is False else None
        """Why the model cannot see, once that is known."""
        self._is_proven = bool(served.sees)
        self._name, self._client = served.id, client

    def accepted(self, turns: Sequence[Turn]) -> None:
        self._is_proven |= bool(pictures_in(turns))

    def examine(self, failure: ServerError, turns: Sequence[Turn]) -> None:
        """Raises CannotSee if the pictures in these turns are the likely cause."""
        # A server that knows only text may complain of no more than that a content is not a string.
        is_suspect = isinstance(failure, Refused) and not self._is_proven
        # The model's own name may have such a word in it.
        complaint = re.sub(rf"(?<!\w){re.escape(self._name)}(?!\w)", "", failure.complaint)
        if pictures_in(turns) and (is_suspect or _ABOUT_PICTURES.search(complaint)):
            self.fault = f"The server refused a picture ({self._client.quoted(failure.complaint)})."
            raise CannotSee(self.fault) from None
