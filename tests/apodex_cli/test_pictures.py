"""Pictures through the real command, with a served model whose choices are scripted."""

import base64
import io
import json

import pytest
from PIL import Image

from tests.apodex_cli.scripted import Choice, call, read, say

RED, BLUE = (255, 0, 0), (0, 0, 255)


def sent(request):
    """Each picture in a request, decoded."""
    parts = [
        part for each in request["messages"] if isinstance(each["content"], list) for part in each["content"]
    ]
    urls = [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]
    return [
        Image.open(io.BytesIO(base64.b64decode(url.removeprefix("data:image/png;base64,")))) for url in urls
    ]


def colours(request):
    return [picture.getpixel((0, 0)) for picture in sent(request)]


def notices(result):
    return "\n".join(event["text"] for event in result["events"] if event["type"] == "notice")


def view(path, **question):
    return call("view_image", image_path_or_url=path, **question)


def offered(server):
    return [tool["function"]["name"] for tool in server.requests[-1]["tools"]]


def versions(user):
    (log,) = user.root.glob("state/*/workspaces/*/sessions/*.jsonl")
    return [
        each["version"] for each in map(json.loads, log.read_text().splitlines()) if each["type"] == "session"
    ]


@pytest.fixture
def shot(project):
    Image.new("RGB", (64, 48), RED).save(project / "shot.png")
    return project / "shot.png"


def test_a_resumed_session_shows_the_picture_as_it_was_and_only_then_is_version_2(user, server, shot):
    user.task(say("Hello."))
    assert versions(user) == [1]
    Image.new("RGB", (64, 48), BLUE).save(user.root / "outside.bmp")
    user.task(say("Two."), flags=("-c", "--input", user.root / "outside.bmp"), text="what is in @shot.png?")
    shot.unlink()
    user.task(say("Still."), flags=("-c",))
    assert (colours(server.requests[-1]), versions(user)) == ([RED, BLUE], [1, 2])

    min(user.root.glob("state/**/*.pictures/*.png")).write_bytes(b"damaged")
    assert "is lost" in notices(user.task(say("One."), flags=("-c",)))
    assert len(sent(server.requests[-1])) == 1
    user.run("purge", "-y")
    assert not list(user.root.glob("state/**/*.pictures"))


def test_pictures_as_people_save_them_arrive_upright_opaque_bounded_and_bare(user, server, project):
    exif = Image.Exif()
    exif[0x0112], exif[0x010E] = 6, "taken at home"
    Image.new("RGB", (80, 40), BLUE).save(project / "Phone Photo.JPG", exif=exif)
    Image.new("RGBA", (40, 40), (0, 0, 0, 0)).save(project / "clear.webp", lossless=True)
    Image.new("I;16", (40, 40), 20000).crop((-1, -1, 39, 39)).save(project / "deep.tiff")
    Image.new("RGB", (40, 40), RED).save(
        project / "film.gif", append_images=[Image.new("RGB", (40, 40), BLUE)]
    )
    Image.new("1", (6000, 3000)).save(project / "huge.png")
    Image.new("RGB", (9000, 1), RED).save(project / "jpeg.png", "JPEG")
    text = '@"Phone Photo.JPG" @clear.webp @deep.tiff @film.gif @huge.png @jpeg.png'
    assert "first of the 2 frames" in notices(user.task(say("Seen."), text=text))
    photo, clear, deep, film, huge, line = sent(server.requests[-1])
    assert (photo.size, photo.info, dict(photo.getexif())) == ((40, 80), {}, {})
    assert (clear.getpixel((0, 0)), film.getpixel((0, 0)), line.size) == ((255, 255, 255), RED, (4096, 32))
    assert (deep.getpixel((0, 0)), deep.getpixel((9, 9))[0] > 250) == ((0, 0, 0), True)
    assert 500_000 < huge.width * huge.height <= server.window // 4 // 6 * 28 * 28


def test_a_picture_that_cannot_be_opened_is_named_with_the_cause(user, server, project, shot):
    (project / "cut.png").write_bytes(shot.read_bytes()[:60])
    (project / "page.png").write_text("<html>404</html>")
    (project / "empty.jpg").touch()
    told = notices(user.task(say("None."), text="@cut.png @page.png @empty.jpg @gone.png"))
    for cause in (
        "cut.png is damaged",
        "page.png is not a picture",
        "empty.jpg is empty",
        "gone.png is not a file",
    ):
        assert cause in told
    assert not sent(server.requests[-1])


def test_view_image_gives_the_models_own_answer_and_opens_nothing_withheld(user, server, project, shot):
    for name in ("wallet.key", "private.png"):
        (project / name).write_bytes(shot.read_bytes())
    (project / "link.png").symlink_to("wallet.key")
    (project / ".apodexignore").write_text("private.png\n")
    refused = map(view, ("wallet.key", "link.png", "private.png", f"{server.url}/shot.png"))
    result = user.task(view("shot.png", question="Which colour?"), say("It is red."), *refused, say("Red."))
    answer, secret, linked, hidden, url = server.results
    assert (answer, result["answer"]) == ("It is red.", "Red.")
    assert "withheld" in secret and "withheld" in linked and "Error" in hidden and "Download" in url
    (asked,) = filter(sent, server.requests)
    assert (colours(asked), asked["messages"][1]["content"][1]["text"]) == ([RED], "Which colour?")


def test_view_image_is_offered_only_with_a_picture_and_a_model_that_may_see(user, server, project):
    user.task(say("Hi."))
    assert "view_image" not in offered(server)
    Image.new("RGB", (64, 48)).save(project / "shot.png")
    user.task(say("Hi."))
    assert "view_image" in offered(server)
    server.modalities = ["text"]
    user.task(say("Hi."))
    assert "view_image" not in offered(server)


@pytest.mark.slow
def test_a_compaction_keeps_the_latest_picture_and_names_the_others(user, server, project, shot):
    Image.new("RGB", (64, 48), BLUE).save(project / "new.png")
    user.task(say("Red."), text="@shot.png")
    full = Choice(refusal="the maximum context length is 32768 tokens")
    user.task(read("calc.py"), full, full, say("Blue."), flags=("-c",), text="and @new.png?")
    assert colours(server.requests[-1]) == [BLUE]
    assert "dropped too: shot.png" in str(server.messages)


@pytest.mark.parametrize(
    "kind",
    [
        "explain",
        *(pytest.param(kind, marks=pytest.mark.slow) for kind in ("compute", "change the comments of")),
    ],
)
def test_a_small_model_answers_from_the_picture_also_in_a_follow_up(user, server, project, shot, kind):
    (project / "colours.csv").write_text("colour,shot\nred,1\n")
    user.env["APODEX_CLI_RESTARTS"], server.kind = "true", f"I will {kind} the colours"
    for flags, text in (
        ((), "what does @shot.png add up to?"),
        (("-c",), "which colour?"),
        (("-c",), "sure?"),
    ):
        assert user.task(say("Red."), flags=flags, text=text)["answer"] == "Red."
        assert colours(server.requests[-1]) == [RED] and "return a - b" not in str(server.messages)
    server.kind = "I will explain calc"
    user.task(say("It subtracts."), flags=("-c",), text="what does calc.py do?")
    assert not sent(server.requests[-1]) and "return a - b" in str(server.messages)


@pytest.mark.slow
@pytest.mark.parametrize("guided", ["false", "true"])
@pytest.mark.parametrize("says_so", [True, False])
def test_a_model_that_cannot_see_gets_the_text_and_the_user_is_told(user, server, project, guided, says_so):
    from tests.apodex_cli.drawn import screenshot

    screenshot(project / "shot.png")
    user.env["APODEX_CLI_RESTARTS"], server.kind = guided, "I will explain the error"
    server.modalities = ["text"] if says_so else None
    refusals = [] if says_so else [Choice(refusal="scripted is not a multimodal model")]
    result = user.task(*refusals, say("No room."), text="what is wrong in @shot.png?")
    assert (result["answer"], notices(result).count("cannot see pictures")) == ("No room.", 1)
    assert not sent(server.requests[-1]) and "disk is full" in str(server.messages)


@pytest.mark.slow
def test_a_text_only_model_gets_the_text_of_the_picture_as_it_was_shown(user, server, project):
    from tests.apodex_cli.drawn import screenshot

    screenshot(project / "shot.png")
    user.task(say("No room."), text="what is wrong in @shot.png?")
    screenshot(project / "shot.png", "Error 401: wrong password")
    server.modalities = ["text"]
    user.task(say("507."), flags=("-c",), text="which code was that?")
    told = server.messages[1]["content"]
    assert "disk is full" in told and "password" not in told and "/tmp/picture" not in told
