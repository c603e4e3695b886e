"""Verification reads checkpoints and deliverables, which hold secrets as they are."""

import json

from tests.apodex_cli.scripted import bash, decide, say
from tests.apodex_cli.team.crew import TRUSTING


def test_the_question_about_changed_tests_has_no_secret(user, project):
    (project / ".env").write_text("TOKEN=hush-42x\n")
    gut = bash(""". ./.env; echo "print('$TOKEN')" | tee calc.py > test_calc.py""")
    flags = ("--yes", "--check", "python3 -S test_calc.py")
    user.task(gut, say("Done."), decide(reason="No.", answer="no"), flags=flags)
    assert "+print('[secret-1]')" in user.server.messages[-1]["content"]
    assert "hush" not in json.dumps(user.server.requests)


def test_a_review_of_the_changes_has_no_secret(user, project):
    (project / ".env").write_text("HOST=hush.internal\nTOKEN=hush-42x\n")
    user.server.asides = dict(TRUSTING)
    user.task(
        bash("echo A=1 >> .env; cp .env copy.txt; sed -i 1d copy.txt"), say("Done."), flags=("-y", "--review")
    )
    sent = json.dumps(user.server.requests)
    assert "+A=1" in sent and "hush" not in sent


def test_a_required_file_may_be_a_secret_one(user):
    make = bash("""head -c 9 /dev/zero > a.p12; echo "{\\"pin\\": $((1111 * 1111))}" > secrets.json""")
    flags = ("--yes", "--require", "a.p12", "--require", "secrets.json")
    assert user.task(make, say("Done."), flags=flags)["exit_code"] == 0
