"""Reads URLs, and the sites and hosts that the user names. A host has one spelling from here on."""

import posixpath
import re
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Self
from urllib.parse import unquote

from httpx2 import URL, InvalidURL

from apodex_cli.tools.web.addresses import Address, literal

_PORTS = {"http": 80, "https": 443}
_SCHEME = re.compile(r"[A-Za-z][\w+-]*:(?!\d)")
_NAME = re.compile(r"(?:[a-z0-9_-]{1,63}\.){0,30}[a-z0-9_-]{1,63}")
_LONGEST = 8000


def parse(text: str, base: URL | None = None) -> URL:
    """Raises ValueError. Without a `base`, a missing scheme is https."""
    if len(text := text.strip()) > _LONGEST:
        raise ValueError(f"the URL has over {_LONGEST} characters")
    try:
        url = base.join(text) if base else URL(text if _SCHEME.match(text) else f"https://{text}")
        if url.scheme not in _PORTS:
            raise ValueError("only http and https URLs can be fetched")
        if url.userinfo:
            raise ValueError("a URL may hold no user name or password")
        host = host_of(url).removesuffix(".")
        if "%" in host or not (literal(host) or _NAME.fullmatch(host)) or not 0 < port_of(url) < 1 << 16:
            raise ValueError("the URL has no valid host and port")
        return url.copy_with(host=str(literal(host) or host), fragment=None)
    except (InvalidURL, UnicodeError) as error:
        raise ValueError(f"the URL is not valid ({str(error).rstrip('.')})") from None


def host_of(url: URL) -> str:
    """In ASCII, so that no letter of another alphabet passes for a Latin one."""
    return url.raw_host.decode("ascii").lower()


def port_of(url: URL) -> int:
    return _PORTS[url.scheme] if url.port is None else url.port


@dataclass(frozen=True)
class Site:
    """An entry of web_block: a host with its subdomains, or what lies below a path of theirs."""

    host: str
    path: str

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            url = parse(text.strip().removeprefix("*."))
        except ValueError:
            raise ValueError(f"{text!r} is no site. Write example.com or example.com/path") from None
        return cls(host_of(url).removeprefix("www."), _path(url))

    def covers(self, url: URL) -> bool:
        return f".{host_of(url)}".endswith(f".{self.host}") and _path(url).startswith(self.path)


@dataclass(frozen=True)
class PrivateHost:
    """An entry of web_private."""

    place: str | IPv4Network | IPv6Network
    port: int | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        with suppress(ValueError):
            return cls(ip_network(text))
        with suppress(ValueError):
            if (url := parse(text)).raw_path == b"/":
                address, has_port = literal(host_of(url)), re.search(r":\d+/?$", text)
                return cls(
                    ip_network(address) if address else host_of(url), port_of(url) if has_port else None
                )
        raise ValueError(f"{text!r} is no host. Write wiki.corp, localhost:8080 or 10.1.0.0/16")

    def covers(self, url: URL, address: Address) -> bool:
        is_there = self.place == host_of(url) if isinstance(self.place, str) else address in self.place
        return is_there and self.port in (None, port_of(url))


def _path(url: URL) -> str:
    """As a lenient server would read it, with a slash after each segment and each parameter."""
    path = posixpath.normpath(re.sub(r"[/\\]+", "/", url.path)).rstrip("/")
    query = unquote(url.query.decode()).replace("&", "/")
    return f"{path}/?{query}/".casefold() if query else f"{path}/".casefold()
