"""Which files and values count as secret, and what becomes of text that holds them."""

import random

import pytest

from sandbox.plan import Layout
from sandbox.secrets.catalogue import Secrets
from sandbox.secrets.masking import MaskedStream

TOKEN = "q7Zr2LmX9vB4nT6wK1pD8sHf3JcY5gUa"
BODY = "MC4CAQAwBQYDK2VwBCIEIJx7Qp2Lr9Zt4Vb6Nm1Kd8Hs3Fw5Gy0Ue7Ia2Oc9Xj4T"
KEY = f"-----BEGIN PRIVATE KEY-----\n{BODY}\n-----END PRIVATE KEY-----\n"
DOTENV = f"""DEBUG=true
PORT=8080
NODE_ENV=development
MODEL=Qwen3-30B-A3B-Q4_K_M
AUTH_USER_MODEL=accounts.CustomUser
POSTGRES_PASSWORD=postgres
POSTGRES_DB=warehouse_dev
CACHE_PASSWORD=warehouse_dev
export API_KEY="{TOKEN}" # from the dashboard
PHRASE_SECRET='two words, 1 comma'
# OLD_TOKEN=retired-9
DATABASE_URL=mysql://app:hunter%2122@db.internal/app
"""


@pytest.fixture
def secrets_of(tmp_path):
    def find(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        secrets = Secrets(Layout(tmp_path, tmp_path / "outputs", tmp_path / "scratch"))
        secrets.refresh()
        return secrets

    return find


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("web/.env.production", "DB_PASS=hush-42x\r\n"),
        (".ENV", "\ufeffTOKEN = hush-42x"),
        ("prod.env", "TOKEN=hush-42x".encode("utf-16")),
        (".flaskenv", "TOKEN=hush-42x".encode("utf-32")),
        (".envrc", "use nix\nexport GH_TOKEN=hush-42x\n"),
        (".npmrc", "//npm.test:8080/:_authToken=hush-42x\n"),
        (".pypirc", "[pypi]\nusername = __token__\npassword = hush-42x\n"),
        (".netrc", "machine a.test login me password hush-42x\n"),
        (".pgpass", "db:5432:app:me:hush-42x\n"),
        (".git-credentials", "https://me:hush-42x@a.test\n"),
        (".git/config", '[remote "origin"]\n\turl = https://me:hush-42x@a.test/r.git\n'),
        ("lib/.git/config", "[http]\n\textraheader = AUTHORIZATION: basic hush-42x\n"),
        ("lib/.git/config", '[http]\n\textraHeader = "X-Gate: hush-42x"\n'),
        (".aws/credentials", "[default]\naws_secret_access_key = hush-42x\n"),
        (".docker/config.json", '{"auths":{"a.test":{"auth":"hush-42x"}}}'),
        (".kube/config", "users:\n- name: me\n  user:\n    token: hush-42x\n"),
        ("application_default_credentials.json", '{"refresh_token": "hush-42x"}'),
        ("secrets.json", '{"db":{"user":"me","password":"hush-42x"}}'),
        (".m2/settings.xml", "<server><password>hush-42x</password></server>"),
        (".bundle/config", 'BUNDLE_GEMS__A__TEST: "me:hush-42x"\n'),
        ("prod.tfvars", 'db_password = "hush-42x"\n'),
        ("workflows/secrets.yaml", "apiVersion: v1\nmetadata:\n  name: db\nstringData:\n  token: hush-42x\n"),
        ("config/master.key", "hush-42x"),
        ("example.com.key", "-----BEGIN RSA PRIVATE KEY-----\nhush-42x\n-----END RSA PRIVATE KEY-----\n"),
    ],
)
def test_a_credential_is_masked_in_its_file_and_elsewhere(secrets_of, tmp_path, name, content):
    secrets = secrets_of({name: content})
    data = (tmp_path / name).read_bytes()
    view = secrets.view(tmp_path / name, data)
    assert b"hush" not in view.replace(b"\0", b"")
    assert secrets.restored(tmp_path / name, data, view) == data
    assert "hush" not in secrets.masker.mask("denied for <hush-42x>")


def test_files_without_a_secret_are_left_alone(secrets_of):
    files = {
        ".env.example": "API_KEY=put-yours-here-1\n",
        ".env": "API_KEY=put-yours-here-1\nDEBUG=true\n",
        ".npmrc": "//npm.test/:_authToken=${NPM_TOKEN}\nsave-exact=true\n",
        ".git/config": '[user]\n\tsigningkey = ABCD1234\n[remote "o"]\n\turl = ssh://git@a.test/r.git\n',
        "ca.pem": f"-----BEGIN CERTIFICATE-----\n{BODY}\n-----END CERTIFICATE-----\n",
        "id_rsa.pub": f"ssh-rsa {BODY}",
        "src/.env.ts": "export const token = read();",
        "locales/en/auth.json": '{"password": "Your password"}',
        ".github/workflows/secrets.yml": "name: scan\non: push\njobs:\n  scan:\n    runs-on: ubuntu-latest\n",
        "chart/secrets.yaml": "apiVersion: v1\nmetadata:\n  name: db\ndata:\n  pw: {{ .Values.pw }}\n",
        "node_modules/a/test.key": "fixture-1",
    }
    assert not secrets_of(files).files


def test_a_dotenv_keeps_its_names(secrets_of, tmp_path):
    view = secrets_of({".env": DOTENV}).view(tmp_path / ".env", DOTENV.encode()).decode()
    assert view.startswith("DEBUG=true\nPORT=8080\nNODE_ENV=[secret-")
    assert 'export API_KEY="[secret-' in view and "# OLD_TOKEN=[secret-" in view
    assert not any(word in view for word in ("postgres", "dashboard", "db.internal", "comma"))


def test_ordinary_output_is_not_mangled(secrets_of):
    text = (
        "true 8080 development Qwen3-30B-A3B-Q4_K_M accounts.CustomUser postgres://db.internal/warehouse_dev"
    )
    assert secrets_of({".env": DOTENV}).masker.mask(text) == text


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("{'POSTGRES_PASSWORD': 'postgres'}", "postgres"),
        ("pg://app:postgres@db", "postgres"),
        (f"assert '{TOKEN[:12]}...{TOKEN[-13:]}' == ''", TOKEN[:6]),
        (f"assert '{TOKEN[:12]}...{TOKEN[-13:]}' == ''", TOKEN[-13:-7]),
        ("login failed: hunter!22", "hunter"),
        ("retired-9", "retired"),
        ("".join(f"-{line}\n" for line in KEY.splitlines()), BODY[20:40]),
        (f"pushed with ghp_{BODY[24:60]}", BODY[30:40]),
    ],
)
def test_a_secret_is_masked_in_its_usual_guises(secrets_of, text, value):
    assert value not in secrets_of({".env": DOTENV}).masker.mask(text)


def test_a_diff_shows_no_line_of_a_secret_file_that_is_gone(secrets_of):
    diff = "--- a/.env\n+++ /dev/null\n@@ -2 +0,0 @@ A=db.one\n-B=db.two\n"
    diff += "--- a/x\n+++ b/x\n@@ -0,0 +1 @@\n+C=shown\n"
    masked = secrets_of({}).mask_diff(diff)
    assert "db." not in masked and "-B=[secret-1]" in masked and "+C=shown" in masked


def test_a_stream_is_masked_alike_wherever_it_is_cut(secrets_of):
    masker, chance = secrets_of({".env": DOTENV}).masker, random.Random(0)
    text = f"{DOTENV}{KEY}{TOKEN}{TOKEN}\0... two words, 1 comma"
    for longest in (1, 2, 3, 7, 30, 100):
        pieces, at = [], 0
        stream = MaskedStream(masker, pieces.append)
        while at < len(text):
            stream.add(text[at : (at := at + chance.randint(1, longest))])
        stream.close()
        assert "".join(pieces) == masker.mask(text)


def test_lines_and_progress_dots_are_not_held_back(secrets_of):
    pieces = []
    stream = MaskedStream(secrets_of({".env": DOTENV}).masker, pieces.append)
    for piece in ("collected 2\n", ".", "."):
        stream.add(piece)
    assert pieces == ["collected 2\n", ".", "."]


@pytest.mark.parametrize(
    "unit", ["a", " ", "key=", 'key="', "://", "#", "-----BEGIN PRIVATE KEY-----", "a: '"]
)
def test_a_long_run_does_not_hang(secrets_of, unit):
    text = unit * (30_000 // len(unit))
    secrets_of({".env": text, ".npmrc": text, "a.key": text}).masker.mask(text)


@pytest.mark.parametrize(
    "value",
    ["user_profile", "accounts.User", "customerId", "localhost:8080", "127.0.0.1", "Enter your password"],
)
def test_an_ordinary_value_is_masked_only_after_its_name(secrets_of, value):
    masker = secrets_of({".env": f"CACHE_KEY={value}\n"}).masker
    source = f"get_{value}('{value}'); CACHE_KEY = {value}_2"
    assert masker.mask(source) == source
    assert masker.mask(f"CACHE_KEY={value}") == "CACHE_KEY=[secret-1]"


@pytest.mark.parametrize("value", ["abcd efgh ijkl mnop", "xKqPzLmWvBnRtY", "qzxkvbnwprtlms", "Summer_2024"])
def test_a_password_of_letters_is_masked_anywhere(secrets_of, value):
    assert secrets_of({".env": f"PASSWORD={value}\n"}).masker.mask(value) == "[secret-1]"
