"""Reads the secret files that git's history holds, which the work tree may have lost or changed."""

import base64
import re
import shlex
from collections.abc import Iterator
from pathlib import PurePosixPath

from sandbox.secrets.names import SECRET_PATH, Kind, is_template, kind_of

READS_HISTORY = re.compile(
    r"\bgit\b[^|;&\n]{0,200}?\s(log|show|diff\S*|cat-file|blame|stash|archive|format-patch|grep(?!.*--no-index))\b"
)
SECONDS = 10
# Newest first, so that a very long history loses only its oldest part.
LIST_VERSIONS = (
    f"timeout {SECONDS} git -c core.quotePath=false log --all --reflog --format= --raw --no-abbrev"
    f" --no-renames --no-relative -m 2>/dev/null | grep -aP {shlex.quote(SECRET_PATH)} | cut -d' ' -f4-"
    " | awk '!seen[$1]++' | head -n 500 | while read -r blob _ path; do"
    ' git cat-file blob "$blob" 2>/dev/null | head -c 65536 | base64 -w0; printf " %s\\n" "$path"; done'
)


def versions(listing: str) -> Iterator[tuple[PurePosixPath, Kind, bytes]]:
    """From what LIST_VERSIONS printed."""
    for content, name in re.findall(r"(?m)^((?:[A-Za-z0-9+/=]{4})++) (.+)$", listing):
        path = PurePosixPath(name)
        if (kind := kind_of(path.name, path.parent.name)) and not is_template(path.name):
            yield path, kind, base64.b64decode(content)
