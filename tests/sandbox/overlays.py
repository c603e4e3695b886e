"""Marks the tests of what only an overlay gives. Ubuntu 24.04's bubblewrap, for one, has none."""

import pytest

from sandbox.bubblewrap import Bubblewrap

needs_overlays = pytest.mark.skipif(
    not Bubblewrap.find(distrust=()).can_overlay, reason="needs the overlays of bubblewrap 0.11"
)
