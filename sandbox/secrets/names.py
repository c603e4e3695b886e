"""The well-known names of secret files.

They follow the lists of Talisman and Gitrob, less source code and logs, and with the files of newer tools.
"""

import re
from enum import Enum, auto


class Kind(Enum):
    VALUES = auto()
    """Names with values, any of which may be secret."""
    SETTINGS = auto()
    """Ordinary settings, among which may be credentials."""
    KEY = auto()
    """Secret from start to end, unless it is a certificate."""


# grep -P reads these too.
_NAMES = {
    Kind.VALUES: (
        r"\.env([._-][^/]*)?|[^/]+\.env|\.flaskenv|\.dev\.vars(\.[^/]+)?|\.secrets?"
        r"|\.?secrets?(\.[^/]+)?\.(json|ya?ml|toml|ini|properties)"
    ),
    Kind.SETTINGS: (
        r"\.envrc|\.npmrc|\.yarnrc(\.yml)?|\.pypirc|pip\.(conf|ini)|[._]?netrc|\.my\.cnf|\.s3cfg|\.boto"
        r"|\.git/(modules/.+/|worktrees/[^/]+/)?config(\.worktree)?|\.gitconfig|\.gitmodules|\.git-credentials"
        r"|\.?credentials(\.(json|ya?ml|toml|xml|ini|db|tfrc\.json))?|auth\.(json|toml)|token\.json"
        r"|(client_secret|[^/]*service[_-]?account|[^/]*firebase-adminsdk|[^/]*[_-]credentials)[^/]*\.json"
        r"|\.dockercfg|\.docker/config\.json|\.kube/config|[^/]*kubeconfig(\.ya?ml)?|\.aws/config|rclone\.conf"
        r"|[^/]+\.(tfvars(\.json)?|tfstate(\.backup)?|ovpn|pubxml(\.user)?|publishsettings)|\.terraformrc"
        r"|\.m2/settings\.xml|nuget\.config|(gradle|local|key|keystore)\.properties|\.bundle/config"
        r"|\.sentryclirc|local\.settings\.json|database\.yml"
    ),
    Kind.KEY: (
        r"[^/]+\.(pem|key|keypair|p8|ppk|p12|pfx|pkcs12|jks|keystore|keyring|keychain|keytab|kdbx?)"
        r"|[^/]+_(rsa|dsa|ecdsa|ed25519)(_sk)?|id_(rsa|dsa|ecdsa|ed25519)[_-][^/.]+|secring\.gpg"
        r"|\.?htpasswd|\.pgpass|\.vault[_-](token|pass(word)?(\.txt)?)|[^/]*accesskeys\.csv|credentials\.csv"
    ),
}
SECRET_PATH = f"(?i)(^|/|\t)({'|'.join(_NAMES.values())})$"
"""Finds the end of a path, templates included."""

_WHOLE = {kind: re.compile(f"(?is){names}") for kind, names in _NAMES.items()}
_ANY = re.compile(f"(?is){'|'.join(_NAMES.values())}")
_TEMPLATE = re.compile(r"(?i)(^|[._-])(example|sample|template|tmpl|tpl|dist|defaults?|schema)([._-]|$)")
_SOURCE = re.compile(r"(?i)\.([cm]?[jt]sx?|py|rb|go|rs|php|md)$")


def kind_of(name: str, folder: str = "") -> Kind | None:
    """`folder` is the name of the one that holds the file."""
    for path in (name, f"{folder}/{name}") if folder[:1] == "." else (name,):
        if _ANY.fullmatch(path) and not _SOURCE.search(name):
            return next(kind for kind, names in _WHOLE.items() if names.fullmatch(path))
    return None


def is_template(name: str) -> bool:
    """Such as .env.example, whose values are meant to be read. A key may well be called example.com.key."""
    return kind_of(name) is not Kind.KEY and bool(_TEMPLATE.search(name.replace("default_credentials", "")))
