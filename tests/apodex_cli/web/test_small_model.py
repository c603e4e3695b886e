"""The guided strategy's way to the web."""

import pytest

from tests.apodex_cli.scripted import call, say
from tests.apodex_cli.web.site import answer

FARE = "A ticket costs 46 crowns."


@pytest.fixture
def ask(user, server, site):
    user.env |= {"APODEX_CLI_RESTARTS": "true", "APODEX_CLI_SEARXNG_URL": site.url}
    server.kind = "I will explain the fare"
    flags = ("--yes", "--web", "--web-private", site.host)
    return lambda text, *choices: user.task(*choices, flags=flags, text=text)


def test_a_question_about_a_link_is_answered_from_the_page(ask, server, site):
    url = site.serve("/Ferry_(Holm)", FARE)
    done = ask(f"what's the fare (see {url})?", say("I will read the page"), say("46 crowns."))
    assert done["answer"] == f"46 crowns.\n\nRead for this answer: {url}"
    assert FARE in server.messages[-1]["content"]


@pytest.mark.slow
def test_a_search_goes_on_to_the_best_pages(ask, server, site):
    urls = [f"{site.url}/gone", site.serve("/fares", FARE), site.serve("/third", "x")]
    site.serve("/search", answer(results=[{"title": "T", "url": url, "content": "Boats"} for url in urls]))
    done = ask("look up the fare", say("I will search the web for Holm fare"), say("46 crowns."))
    assert [each.path for each in site.visits] == ["/search", "/gone", "/fares"]
    assert FARE in server.messages[-1]["content"] and done["answer"].endswith(f"answer: {urls[1]}")


@pytest.mark.slow
def test_a_page_that_cannot_be_read_gets_no_answer(ask, site):
    done = ask(f"what is on {site.url}/gone", say("I will read the page"), say("Made up."))
    assert (done["exit_code"], done["answer"]) == (3, "")


@pytest.mark.slow
def test_a_link_can_be_saved_or_be_mere_text(ask, site, project):
    url = site.serve("/a.csv", "a,b\n")
    ask(f"do we use {url}", say("I will work with the project"), say("No."))
    assert site.visits == []
    ask(f"grab {url}", say("I will download the file"), call("download_file", url=url), say("Saved."))
    assert (project / "downloads/a.csv").read_text() == "a,b\n"


@pytest.mark.slow
def test_a_question_about_a_file_of_the_project_is_not_sent_to_the_web(ask, site):
    done = ask("how long is calc.py", say("I will search the web for calc.py"))
    assert site.visits == [] and "Read for this answer: calc.py" in done["answer"]


@pytest.mark.slow
def test_reading_a_page_does_not_count_as_the_change_that_was_asked_for(ask, server, site):
    server.kind = "I will change the code to follow the page"
    done = ask(
        f"make calc.py follow {site.serve('/spec', FARE)}", say("I will read the page"), *[say("Done.")] * 2
    )
    assert (done["exit_code"], "made none" in done["error"]) == (3, True)
