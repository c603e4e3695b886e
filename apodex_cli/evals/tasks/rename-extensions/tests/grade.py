from pathlib import Path


def _assert_renamed(stem, text):
    assert Path(f"notes/{stem}.md").read_text() == text
    assert not Path(f"notes/{stem}.txt").exists()


def plain_name():
    _assert_renamed("ideas", "Grow basil on the sill.\n")


def name_with_space():
    _assert_renamed("shopping list", "rice\nlemons\n")


def subfolders():
    _assert_renamed("work/agenda", "1. Roof repairs\n")
    _assert_renamed("work/old/plan.v2", "Move the archive.\n")
    assert sum(path.is_file() for path in Path("notes").rglob("*")) == 6
