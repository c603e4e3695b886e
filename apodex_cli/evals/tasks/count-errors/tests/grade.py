from pathlib import Path


def _assert_count(name, count):
    rows = [line.split() for line in Path("errors.txt").read_text().splitlines() if line.strip()]
    assert len(rows) <= 4
    assert [row[1:] for row in rows if row[0].removeprefix("logs/") == name] == [[str(count)]]


def api():
    _assert_count("api.log", 13)


def cache():
    _assert_count("cache.log", 0)


def db():
    _assert_count("db.log", 5)


def queue():
    _assert_count("queue.log", 7)
