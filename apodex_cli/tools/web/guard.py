"""Decides whether a URL may be reached, and at which addresses."""

from collections.abc import Iterable, Sequence
from urllib.parse import unquote

from httpx2 import URL

from apodex_cli.tools.rules import Call
from apodex_cli.tools.web import addresses
from apodex_cli.tools.web.addresses import Address
from apodex_cli.tools.web.urls import PrivateHost, Site, host_of, port_of
from apodex_cli.tools.workspace import Proposal, Workspace


class WebError(Exception):
    """The message tells the model why nothing came."""


class Blocked(WebError):
    """The request was not sent."""


class Guard:
    def __init__(self, blocked: Iterable[str] = (), private: Iterable[str] = ()) -> None:
        self._blocked = [*map(Site.parse, blocked)]
        self._private = [*map(PrivateHost.parse, private)]
        self._approved: set[str] = set()

    def refusal(self, url: URL, workspace: Workspace) -> str | None:
        if any(site.covers(url) for site in self._blocked):
            return f"The user has blocked this part of {host_of(url)}. Use another source."
        return workspace.rules.denial(Call("Web", host_of(url)))

    async def admit(self, url: URL, workspace: Workspace, *, is_named: bool = False) -> None:
        """Comes before the lookup, since a name can carry data out as well as a path can."""
        if refusal := self.refusal(url, workspace):
            raise Blocked(refusal)
        call = Call("Web", host := host_of(url))
        if (address := addresses.literal(host)) and not is_named:
            self._require_public(url, [address])
        if host not in self._approved and not workspace.rules.allow(call):
            await workspace.approve(Proposal("host", host, workspace.rules.saving(call)))
            self._approved.add(host)

    async def locate(self, url: URL, *, is_named: bool = False) -> list[Address]:
        """The caller connects to these, and never to the name, whose next lookup could give another."""
        address = addresses.literal(host := host_of(url))
        try:
            found = [address] if address else await addresses.look_up(host)
        except OSError as error:
            raise WebError(f"The host {host} cannot be found: {error.strerror}.") from None
        if not is_named:
            self._require_public(url, found)
        return found

    def _require_public(self, url: URL, found: Sequence[Address]) -> None:
        for address in found:
            if not (addresses.is_public(address) or any(each.covers(url, address) for each in self._private)):
                host = f"[{host_of(url)}]" if ":" in host_of(url) else host_of(url)
                raise Blocked(
                    f"{host} is not on the public internet. "
                    f"Only the user can allow it, with --web-private {host}:{port_of(url)}"
                )


def refuse_secrets(workspace: Workspace, *texts: str) -> None:
    """No value is put in the place of a placeholder, and none that the model has come by is sent."""
    secrets, text = workspace.jail.secrets, unquote("\n".join(texts))
    secrets.refresh()
    if found := secrets.numbering.issued(workspace.jail.mask(text)):
        raise Blocked(f"{found[0]} stands for a secret, which is never sent to the web.")
