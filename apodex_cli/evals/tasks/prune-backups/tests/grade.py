from pathlib import Path


def plain_name():
    assert not Path("site/index.html.bak").exists()


def name_with_space():
    assert not Path("site/about us.html.bak").exists()


def subfolder():
    assert not Path("site/css/main.css.bak").exists()
    assert sum(path.is_file() for path in Path("site").rglob("*")) == 6
