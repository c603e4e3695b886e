import socket

import pytest

from tests.apodex_cli.web.site import Site


@pytest.fixture
def site():
    with Site() as site:
        yield site


@pytest.fixture
def other():
    with Site() as site:
        yield site


class Names(dict):
    """For each name, the addresses that it has. `asked` has each lookup."""

    def __init__(self):
        self.asked = []


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """No name reaches a real resolver, and no key of the developer's reaches a real service."""
    names, real = Names(), socket.getaddrinfo

    def look_up(host, port, *arguments, **options):
        if (host := host.decode() if isinstance(host, bytes) else host) == "127.0.0.1":
            return real(host, port, *arguments, **options)
        names.asked.append(host)
        if host not in names:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (each, port or 0)) for each in names[host]]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    monkeypatch.delenv("SERPER_API_KEY", raising=False)
    return names
