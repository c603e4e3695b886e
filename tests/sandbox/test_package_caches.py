"""The user's package caches, as the jail shows them."""

import base64
import hashlib
import json
import shutil
import subprocess
import tarfile

import pytest

from sandbox.plan import Access
from tests.sandbox.steps import fails, output, put

LOCATORS = (
    "CARGO_HOME",
    "GOPATH",
    "GOMODCACHE",
    "GRADLE_USER_HOME",
    "UV_CACHE_DIR",
    "GEM_HOME",
    "npm_config_cache",
)


@pytest.fixture(autouse=True)
def default_places(monkeypatch):
    for name in (*LOCATORS, "XDG_CACHE_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)


async def test_caches_are_read_only_and_lack_their_credentials(home, open_jail):
    for name in (".cargo/registry/a", "modules/a", "jars/a", ".gradle/caches/modules-2/a"):
        put(home / name, "package\n")
    put(home / ".gem/ruby/3/specifications/a", "package\n")
    put(home / ".gem/credentials", "token")
    for name in (".cargo/credentials.toml", "modules/cache/vcs/config", ".gradle/gradle.properties"):
        put(home / name, "token")
    put(home / ".config/go/env", f"GOMODCACHE={home}/modules\nGOPROXY=https://me:token@example.com\n")
    put(home / ".m2/settings.xml", "<localRepository>${user.home}/jars</localRepository><password>token")
    put(
        home / ".cargo/config.toml",
        'source.ours.registry = "sparse+https://example.com/"\nregistry.token = "token"\n'
        'registries.theirs.index = "https://me:token@example.com/"\n',
    )
    jail = await open_jail()
    files = "$CARGO_HOME/registry/a $GOMODCACHE/a $GRADLE_RO_DEP_CACHE/modules-2/a ${maven%% *}/a"
    files += " ${GEM_PATH%:}/specifications/a"
    found = await output(jail, f"maven=${{MAVEN_OPTS#*=}}; cat {files} $CARGO_HOME/config.toml")
    assert found == "package\n" * 5 + 'source."ours".registry = "sparse+https://example.com/"'
    await fails(jail, f"grep -r token {home} /jail || env | grep token || find {home} -writable | grep .")


async def test_after_a_download_the_session_keeps_to_its_own_cache(home, open_jail):
    put(home / "go/pkg/mod/a")
    jail = await open_jail()
    assert await output(jail, "echo $GOMODCACHE $GOPROXY") == f"{home}/go/pkg/mod off"
    assert await output(jail, "echo $GOMODCACHE $GOPROXY; mkdir -p ~/go/pkg/mod", Access(network=True)) == ""
    assert await output(jail, "echo $GOMODCACHE $GOPROXY") == "off"


async def test_a_cache_is_never_the_home_folder_nor_where_the_project_leads(
    home, open_jail, workspace, monkeypatch
):
    key = put(home / ".ssh/key")
    (workspace / "registry").symlink_to(key.parent)
    put(workspace / "m2/settings.xml", f"<localRepository>{key.parent}</localRepository>")
    (home / ".m2").symlink_to(workspace / "m2")
    monkeypatch.setenv("CARGO_HOME", str(workspace))
    monkeypatch.setenv("GOMODCACHE", str(home))
    await fails(await open_jail(), f"test -e {key}")


async def test_uv_gets_what_the_project_names_and_what_that_requires(home, open_jail, workspace):
    cache = home / ".cache/uv"
    for name, requires in {"top-level": "under_it", "under-it": "", "unrelated": ""}.items():
        put(cache / f"archive-v0/{name}/a.dist-info/METADATA", f"Requires-Dist: {requires}\n")
        put(cache / f"wheels-v5/pypi/{name}/1.http").with_suffix("").symlink_to(cache / "archive-v0" / name)
    put(workspace / "requirements.txt", "Top.Level==1\n")
    jail = await open_jail()
    listing = "cd $UV_CACHE_DIR/archive-v0 && mkdir built && grep -l Requires */*/METADATA | cut -d/ -f1"
    assert await output(jail, listing) == "top-level\nunder-it"
    await fails(jail, "echo >>$UV_CACHE_DIR/archive-v0/top-level/a.dist-info/METADATA")


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
async def test_npm_installs_a_lock_file_offline(open_jail, host, workspace, monkeypatch):
    monkeypatch.setenv("npm_config_cache", str(host / "npm"))
    put(host / "package/package.json", '{"name": "greet", "version": "1.0.0"}')
    put(host / "package/index.js", "console.log('ahoy')")
    with tarfile.open(host / "greet.tgz", "w:gz") as archive:
        archive.add(host / "package", "package")
    subprocess.run(["npm", "cache", "add", "--offline", host / "greet.tgz"], check=True)
    digest = base64.b64encode(hashlib.sha512((host / "greet.tgz").read_bytes()).digest()).decode()
    project = {"dependencies": {"greet": "1.0.0"}}
    greet = {"version": "1.0.0", "resolved": "https://example.com/greet.tgz", "integrity": f"sha512-{digest}"}
    put(workspace / "package.json", json.dumps(project))
    put(
        workspace / "package-lock.json",
        json.dumps({"lockfileVersion": 3, "packages": {"": project, "node_modules/greet": greet}}),
    )
    assert await output(await open_jail(), "npm ci --silent && node -r greet -e ''") == "ahoy"
