"""Attaches the pictures that come with a task."""

from collections.abc import Sequence

from apodex_cli.agent.looking import open_picture
from apodex_cli.agent.loop import Agent
from apodex_cli.session.events import Attached, Notice
from apodex_cli.session.jail_paths import short_name
from sandbox.errors import FileError, MissingFile

_MOST_PICTURES = 12
# A model that cuts a picture into tiles takes up to about half of this for it, whatever its size.
_WINDOW_FOR_EACH = 2048


async def attach_pictures(agent: Agent, paths: Sequence[str]) -> list[Attached]:
    """They share a quarter of the window. The user hears of any that is left out."""
    window = agent.dialogue.window
    most = max(min(window // _WINDOW_FOR_EACH, _MOST_PICTURES), 1)
    attached, notices = [], []
    for path in paths[:most]:
        try:
            picture, caveat = await open_picture(agent.workspace, path, window // 4 // len(paths[:most]))
        except MissingFile:
            notices.append(f"@{path} is not a file, so it stays plain text.")
        except FileError as error:
            notices.append(f"{short_name(path)} is left out. {error}")
        else:
            attached.append(picture)
            notices.append(caveat)
    if paths[most:]:
        notices.append(f"A message has room for {most} pictures. Left out: {', '.join(paths[most:])}.")
    for notice in filter(None, notices):
        agent.log.append(Notice(text=notice))
    return attached
