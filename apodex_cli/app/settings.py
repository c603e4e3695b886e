"""Settings, from the flags, the environment, the project's file and the user's file."""

import json
import os
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from pathspec import GitIgnoreSpec
from pydantic import (
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from apodex_cli.agent.preferences import Preferences
from apodex_cli.session import folders
from apodex_cli.session.status import UsageError
from apodex_cli.tools.mcp.config import McpServer, plain_name
from apodex_cli.tools.rules import Rule

_PREFIX = "APODEX_CLI_"
_PROJECT_FILE = ".apodex/config.toml"
_LARGEST_FILE = 1 << 20


class Settings(Preferences):
    model: str | None = None
    endpoint: str | None = Field(None, pattern=r"^https?://")
    context: int | None = Field(None, ge=1024)
    threads: int | None = Field(None, ge=1, le=1024)
    gpu_layers: int = Field(-1, ge=-1, le=1024)
    paging: bool = False
    memory_gb: float | None = Field(None, gt=0, le=1e6)
    seed: int | None = Field(None, ge=0, lt=2**31)
    yes: bool = False
    accept_test_changes: bool = False
    allow_net: bool = False
    web: bool = False
    web_block: tuple[str, ...] = ()
    web_private: tuple[str, ...] = ()
    searxng_url: str | None = Field(None, pattern=r"^https?://[^@]*$")
    mount: tuple[Path, ...] = ()
    env: tuple[str, ...] = ()
    writable: tuple[Path, ...] = ()
    not_secret: tuple[str, ...] = ()
    jail: Literal["auto", "bwrap", "docker"] = "auto"
    image: str | None = None
    cache_gb: float = Field(8, ge=0)
    warm_start: bool = True
    drafting: bool = True
    staging: bool = True
    keep_days: PositiveFloat = 90
    keep_sessions: PositiveInt = 200
    keep_gb: PositiveFloat = 5
    check: tuple[str, ...] = ()
    require: tuple[str, ...] = ()
    output_schema: dict[str, Any] | None = None
    mcp_servers: dict[str, McpServer] = Field(default_factory=dict)
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()

    @field_validator("mcp_servers")
    @classmethod
    def _have_plain_names(cls, servers: dict[str, McpServer]) -> dict[str, McpServer]:
        named = {plain_name(name): server for name, server in servers.items()}
        if len(named) < len(servers):
            raise ValueError("two servers' names differ only in their punctuation")
        return named

    @field_validator("allow", "deny")
    @classmethod
    def _are_rules(cls, rules: tuple[str, ...]) -> tuple[str, ...]:
        for rule in rules:
            Rule.parse(rule)
        return rules

    @field_validator("web_block", "web_private")
    @classmethod
    def _name_hosts(cls, entries: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        for entry in entries:
            # Late, since it loads the HTTP client.
            from apodex_cli.tools.web.urls import PrivateHost, Site

            (Site.parse if info.field_name == "web_block" else PrivateHost.parse)(entry)
        return entries

    @field_validator("endpoint")
    @classmethod
    def _holds_no_secret(cls, url: str | None) -> str | None:
        if url and "@" in urlsplit(url).netloc:
            raise ValueError(f"a password in the URL would be logged, so set {_PREFIX}API_KEY instead")
        return url

    @field_validator("not_secret")
    @classmethod
    def _are_patterns(cls, patterns: tuple[str, ...]) -> tuple[str, ...]:
        GitIgnoreSpec.from_lines(patterns)
        return patterns

    @field_validator("output_schema")
    @classmethod
    def _is_a_schema(cls, schema: dict[str, Any] | None) -> dict[str, Any] | None:
        if schema is None:
            return None
        from apodex_cli.app.output_schema import checked

        return checked(schema)


def load(workspace: Path, flags: Mapping[str, Any], remembered: Mapping[str, Any]) -> Settings:
    """`remembered` is what a resumed session ran with. It ranks just below the flags."""
    user_file, project_file = folders.config_file(), workspace / _PROJECT_FILE
    project = {key: value for key, value in _read(project_file).items() if key != "check"}
    if refused := sorted(project.keys() & (Settings.model_fields.keys() - Preferences.model_fields.keys())):
        raise UsageError(f"{project_file} may not set {', '.join(refused)}. Use a flag or {user_file}.")
    merged: dict[str, Any] = {}
    layers: list[tuple[Callable[[str], str], Mapping[str, Any]]] = [
        (lambda key: f"{key} in {user_file}", _read(user_file)),
        (lambda key: f"{key} in {project_file}", project),
        (lambda key: _PREFIX + key.upper(), _environment()),
        (lambda key: f"{key} of the resumed session", remembered),
        (lambda key: "--" + key.replace("_", "-"), flags),
    ]
    for where, values in layers:
        try:
            given = Settings.model_validate(values)
        except ValidationError as error:
            fault = error.errors()[0]
            reason = "there is no such setting" if fault["type"] == "extra_forbidden" else fault["msg"]
            reason = reason.removeprefix("Value error, ")
            key, *inner = map(str, fault["loc"])
            within = f"{'.'.join(inner)}: " if key == "mcp_servers" and inner else ""
            raise UsageError(f"Bad setting {where(key)}: {within}{reason}.") from None
        # These add up: an editor's servers leave the user's, and no variable lifts a deny or a block.
        merged |= {
            **values,
            "mcp_servers": {**merged.get("mcp_servers", {}), **given.mcp_servers},
            "deny": tuple(dict.fromkeys((*merged.get("deny", ()), *given.deny))),
            "web_block": tuple(dict.fromkeys((*merged.get("web_block", ()), *given.web_block))),
        }
    return Settings.model_validate(merged)


def project_checks(workspace: Path) -> tuple[str, ...]:
    try:
        return Settings.model_validate({"check": _read(workspace / _PROJECT_FILE).get("check", ())}).check
    except ValidationError:
        raise UsageError(
            f"Bad setting check in {workspace / _PROJECT_FILE}: give a list of commands."
        ) from None


def read_schema(path: Path) -> dict[str, Any]:
    try:
        schema = json.loads(_bytes(path))
        if not isinstance(schema, dict):
            raise UsageError(f'--output-schema {path} must hold an object, such as {{"type": "string"}}.')
        return Settings.model_validate({"output_schema": schema}).output_schema or {}
    except OSError as error:
        raise UsageError(f"Cannot read --output-schema {path}: {error.strerror}.") from None
    except ValidationError as error:
        reason = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise UsageError(f"Bad --output-schema {path}: {reason}.") from None
    except UnicodeError as error:
        raise UsageError(f"Cannot read --output-schema {path}: {error}. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"--output-schema {path} is not valid JSON: {error}.") from None


def api_key() -> str | None:
    return os.environ.get(_PREFIX + "API_KEY") or None


def _environment() -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, field in Settings.model_fields.items():
        if value := os.environ.get(_PREFIX + key.upper()):
            values[key] = value.splitlines() if field.default == () else value
    return values


def _read(path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {}
    try:
        return tomllib.loads(_bytes(path).decode("utf-8-sig"))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from None
    except UnicodeError:
        raise UsageError(f"{path} is not in UTF-8, which TOML requires. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}.") from None


def _bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        data = file.read(_LARGEST_FILE + 1)
    if len(data) > _LARGEST_FILE:
        raise UsageError(f"{path} is larger than 1 MB. Check that it is the right file.")
    return data
