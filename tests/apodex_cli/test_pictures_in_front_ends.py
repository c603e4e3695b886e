import base64
import io

import pytest
from acp import schema
from PIL import Image

from tests.apodex_cli.editor import editor_with_process
from tests.apodex_cli.scripted import say
from tests.apodex_cli.seat import Seat
from tests.apodex_cli.test_pictures import BLUE, RED, colours

pytestmark = pytest.mark.slow


async def test_an_editors_image_block_reaches_the_model(user, server):
    Image.new("RGB", (64, 48), BLUE).save(file := io.BytesIO(), "PNG")
    data = base64.b64encode(file.getvalue()).decode()
    server.will(say("Blue."), say("Still blue."))
    async with editor_with_process(user) as editor:
        hello = await editor.agent.initialize(1)
        assert hello.agent_capabilities.prompt_capabilities.image
        for shown in ([BLUE], [BLUE, BLUE]):
            block = schema.ImageContentBlock(data=data, mime_type="image/png")
            assert await editor.send("Which colour?", block) == ("end_turn", "done")
            assert colours(server.requests[-1]) == shown
        for bad, cause in (({"mime_type": "image/../x.png"}, "cannot be read"), ({"data": "A"}, "Base64")):
            await editor.send("And this?", block.model_copy(update=bad))
            assert cause in editor.text()


def test_a_fork_keeps_its_pictures_when_its_origin_is_deleted(user, server, project):
    Image.new("RGB", (64, 48), RED).save(project / "shot.png")
    server.will(say("Crimson."), say("Scarlet."))
    seat = Seat(user)
    seat.enter("what is @shot.png ?", "Crimson.")
    (original,) = user.root.glob("state/**/*.pictures/*.png")
    seat.enter("/fork", "Forked as")
    original.unlink()
    seat.enter("and now?", "Scarlet.")
    assert colours(server.requests[-1]) == [RED]
