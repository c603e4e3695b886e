import os
import subprocess
import time

import pytest

RULES = "{0}: mid\n\tcp mid {0}\nmid: main.src\n\tcp main.src mid\n"


def make(project):
    subprocess.run(["make", "-s"], cwd=project.root, check=True)


def built(project, output, ignored):
    """A project that was built a minute ago, from "v1"."""
    project.write("Makefile", RULES.format(output))
    project.write(".gitignore", f"mid\n{output}\n" if ignored else "")
    for age, name in enumerate((output, "mid", "main.src"), 60):
        project.write(name, "v1")
        os.utime(project.root / name, (time.time() - age,) * 2)


@pytest.mark.parametrize("output", ["app", "zapp"])
@pytest.mark.parametrize("ignored", [False, True])
def test_an_output_that_was_out_of_date_is_so_again(project, output, ignored):
    built(project, output, ignored)
    project.write("main.src", "v2")
    project.shell("echo agent > main.src; make")
    project.revert()
    assert project.read(output) == "v1"
    make(project)
    assert project.read(output) == "v2"


@pytest.mark.parametrize("source_is_ignored", [False, True])
def test_what_was_built_after_the_task_is_out_of_date(project, source_is_ignored):
    built(project, "app", ignored=True)
    if source_is_ignored:
        project.write(".gitignore", "main.src\nmid\napp\n")
    project.edit("main.src", "agent")
    os.utime(project.root / "main.src", (time.time() - 30,) * 2)
    make(project)
    project.revert()
    make(project)
    assert project.read("app") == "v1"


def test_make_does_not_overwrite_a_restored_file_that_is_kept_by_hand(project):
    project.write("Makefile", "all: .env\n.env: .env.example\n\tcp .env.example .env\n")
    project.write(".gitignore", ".env\n")
    project.write(".env.example", "A=changeme")
    os.utime(project.root / ".env.example", (time.time() - 60,) * 2)
    project.write(".env", "A=mine")
    project.shell("echo B=1 >> .env")
    project.revert()
    make(project)
    assert project.read(".env") == "A=mine"


def test_a_restored_file_keeps_its_extended_attributes(project):
    project.write("a", "old", 0o444)
    project.shell("chmod 644 a; echo new > a")
    os.setxattr(project.root / "a", "user.tag", b"red")
    project.revert()
    assert (project.read("a"), os.getxattr(project.root / "a", "user.tag")) == ("old", b"red")
