import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions, requires
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from sandbox.images import recipe

ROOT = Path(__file__).parents[3]
JAILED = ("documents/parsers", "documents/writers", "tables/engine")


def imported(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (name.name.partition(".")[0] for name in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.partition(".")[0]


def test_the_jails_image_has_every_library_of_the_jailed_code_in_the_projects_versions():
    listed = [Requirement(each) for each in re.findall(r"'([\w-]+[>~=]=[\d.]+)'", recipe().decode())]
    own = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    assert {(each.name, each.specifier) for each in listed} <= {(each.name, each.specifier) for each in own}
    brought = [
        each for one in listed for each in map(Requirement, requires(one.name) or ()) if not each.marker
    ]
    present = {canonicalize_name(each.name) for each in (*listed, *brought)}
    files = [file for folder in JAILED for file in (ROOT / "apodex_cli" / folder).rglob("*.py")]
    modules = {name for file in files for name in imported(file)} - sys.stdlib_module_names - {"apodex_cli"}
    providers = packages_distributions()
    assert (
        modules and [name for name in modules if canonicalize_name(providers[name][0]) not in present] == []
    )
