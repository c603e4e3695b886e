"""DuckDB, with bounded memory and no extensions from anywhere."""

import atexit
import shutil
import tempfile
from functools import cache
from pathlib import Path

import duckdb

Connection = duckdb.DuckDBPyConnection
_SETTINGS: dict[str, str | int | float | list[str]] = {
    "memory_limit": "1GB",
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
}


@cache
def scratch() -> Path:
    """A folder that goes with this process."""
    folder = tempfile.mkdtemp(dir="/tmp")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def connect() -> Connection:
    database = duckdb.connect(config={**_SETTINGS, "temp_directory": tempfile.mkdtemp(dir=scratch())})
    database.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
    return database


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def reserved_words(database: Connection) -> set[str]:
    query = (
        "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category IN ('reserved', 'type_function')"
    )
    return {"rowid", *(word for (word,) in database.execute(query).fetchall())}
