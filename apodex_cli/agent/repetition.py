"""Notices a reply that has begun to say the same thing over and over."""

_WATCHED = 3000
_PROBE = 30
_REPEATS = 4
_SHORTEST_RUN = 500


class RepetitionDetector:
    def __init__(self) -> None:
        self._tail = ""

    def after(self, text: str) -> bool:
        """Blanks do not count, since the same words get wrapped in different places."""
        tail = self._tail = (self._tail + "".join(text.split()))[-_WATCHED:]
        probe, end = tail[-_PROBE:], len(tail) - 1
        # The last words may occur more than once in what repeats, so each earlier place is tried.
        while len(tail) > _SHORTEST_RUN and (found := tail.rfind(probe, 0, end)) >= 0:
            period = len(tail) - _PROBE - found
            run = max(_REPEATS * period, _SHORTEST_RUN)
            if run + period > len(tail):
                break
            if tail[-run:] == tail[-run - period : -period]:
                return True
            end = found + _PROBE - 1
        return False
