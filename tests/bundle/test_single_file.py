import json
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

import docx
import pptx
import pytest

from tests.apodex_cli import conftest as command
from tests.apodex_cli.documents.binary_workbook import binary_workbook
from tests.apodex_cli.documents.samples import converted, pdf, printed, results, save_workbook, scan
from tests.apodex_cli.editor import does_the_main_job_and_serves_an_editor
from tests.apodex_cli.scripted import bash, create, edit, read
from tests.apodex_cli.web import site as web

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]
INSTALLED = command.APODEX


def unpacked(user):
    (folder,) = (user.root / "data/apodex-cli/unpacked").iterdir()
    return folder


def test_first_starts_at_once_unpack_one_copy_and_later_ones_use_it(carrier, single):
    for start in [carrier.start("--help") for _ in range(2)]:
        assert (start.communicate()[0][:13], start.returncode) == (b"Usage: apodex", 0)
    before = unpacked(carrier).stat().st_ino
    head = carrier.root / "head"
    head.write_bytes(single.read_bytes()[:10_000])
    assert subprocess.run(["sh", head, "--help"], env=carrier.env, capture_output=True).returncode == 0
    assert unpacked(carrier).stat().st_ino == before


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: data[:-1000], "damaged or cut short"),
        (lambda data: data.replace(b'= "Linux ', b'= "Linux other', 1), "Build it on such a machine"),
        (lambda data: data.replace(b"'glibc 2.", b"'glibc 9.", 1), "needs glibc"),
    ],
    ids=["cut", "architecture", "glibc"],
)
def test_a_file_that_cannot_run_here_says_why_and_leaves_nothing(carrier, single, spoil, cause):
    copy = carrier.root / "copy"
    copy.write_bytes(spoil(single.read_bytes()))
    done = subprocess.run(["sh", copy, "--help"], env=carrier.env, capture_output=True, text=True)
    assert (done.returncode, cause in done.stderr) == (6, True)
    assert not list(carrier.root.glob("data/apodex-cli/unpacked/*"))


def test_real_weights_run_without_a_connection_or_a_library_of_the_project(carrier, small_gguf):
    (carrier.project / "libggml-cpu-planted.so").write_text("not a library")
    before, trace = carrier.files(), carrier.root / "trace"
    traced = ("strace", "-f", "--seccomp-bpf", "-e", "trace=connect,sendto,sendmsg,openat", "-o", trace)
    flags = ("--json", "-y", "--model", small_gguf, "--max-turns", "1", "--max-tokens", "40")
    done = carrier.run(*flags, "--check", "echo ran >> check.log; false", "Fix add.", prefix=traced)
    result = json.loads(done.out.splitlines()[-1])
    assert (result["status"], result["usage"]["completion_tokens"] > 0) == ("budget", True)
    calls = trace.read_text()
    assert f"{unpacked(carrier)}/bin/_internal/llama_cpp/lib/libggml-cpu-" in calls
    assert f"{carrier.project}/libggml-cpu-planted.so" not in re.findall(
        r'"(.*)", O_RDONLY\|O_CLOEXEC[) ]', calls
    )
    assert "AF_INET" not in calls
    assert carrier.files() != before
    carrier.run("revert", "-y", "--checks")
    assert carrier.files() == before


@pytest.mark.parametrize("own", [{}, {"LD_LIBRARY_PATH": "/opt/mine"}], ids=["unset", "set"])
def test_the_jail_is_the_same_as_that_of_an_ordinary_installation(carrier, monkeypatch, own):
    carrier.env.pop("LD_LIBRARY_PATH", None)
    carrier.env |= own
    look = bash("env | sort; cat /proc/1/environ; cut -d' ' -f5 /proc/self/mountinfo | sort")
    flags = ("-y", "--env", "LD_LIBRARY_PATH", "--env", "_PYI_ARCHIVE_FILE") if own else ("-y",)
    (frozen,) = results(carrier, look, flags=flags)
    monkeypatch.setattr(command, "APODEX", INSTALLED)
    assert [frozen] == results(carrier, look, flags=flags)
    assert ("LD_LIBRARY_PATH=/opt/mine\n" in frozen) == bool(own) and "unpacked" not in frozen


def test_file_tools_and_the_parsers_work(carrier):
    folder = carrier.project
    (folder / "a.pdf").write_bytes(pdf("from a page"))
    save_workbook(folder / "été.xlsx", Sales=[["town"], ["Besançon"]])
    (folder / "a.csv").write_bytes("town;n\nNîmes;1\n".encode("cp1252"))
    letter, deck = docx.Document(), pptx.Presentation()
    letter.add_paragraph("from a letter")
    letter.save(folder / "a.docx")
    deck.slides.add_slide(deck.slide_layouts[0]).shapes.title.text = "from a slide"
    deck.save(folder / "a.pptx")
    carrier.env = {name: value for name, value in carrier.env.items() if not name.startswith(("LANG", "LC_"))}
    wanted = {"a.pdf": "from a page", "été.xlsx": "Besançon", "a.csv": "Nîmes"}
    wanted |= {"a.docx": "from a letter", "a.pptx": "from a slide", "calc.py": "a - b"}
    seen = results(carrier, *map(read, wanted), edit("calc.py", "a - b", "a + b"), create("né.txt", "é"))
    for words, result in zip(wanted.values(), seen, strict=False):
        assert words in result
    assert "a + b" in (folder / "calc.py").read_text() and (folder / "né.txt").read_text().strip() == "é"


def test_scans_and_old_formats_are_read(carrier):
    files = {name: converted(name) for name in ("lease.doc", "deck.ppt", "sales.xls", "sales.ods")}
    files |= {"a.xlsb": binary_workbook(), "scan.pdf": scan(printed("The rent is due in Nîmes"))}
    files["lease.odt"] = converted("lease.odt")
    for name, data in files.items():
        (carrier.project / name).write_bytes(data)
    for name, result in zip(files, results(carrier, *map(read, files)), strict=True):
        assert ("Besançon" if name.startswith("lease") else "Nîmes") in result


def test_it_writes_documents_with_a_chart(carrier):
    report = "# Sales\n\n| Town | Units |\n|---|---|\n| Nîmes | 3 |\n| Lyon | 9 |\n\n![Units](chart:bar)\n"
    names = [f"report.{suffix}" for suffix in ("docx", "xlsx", "pptx", "pdf")]
    seen = results(carrier, *(create(name, report) for name in names), *map(read, names))
    assert all("Nîmes" in text for text in seen[len(names) :]), seen


def test_it_reads_a_web_page(carrier):
    with web.Site() as site:
        page = site.serve("/ferry", web.html("Ferry", "The ferry leaves at dawn. " * 20), "text/html")
        (seen,) = web.results(carrier, site, web.fetch(page))
    assert "leaves at dawn" in seen and "Sign in" not in seen


async def test_it_does_the_main_job_and_serves_an_editor(carrier):
    await does_the_main_job_and_serves_an_editor(carrier)


def test_the_mcp_sdk_finds_what_it_loads_by_name(carrier):
    carrier.run("--help")
    program = (
        "import anyio, httpx2, mcp.client.stdio, mcp.client.streamable_http, opentelemetry.propagate;"
        "opentelemetry.propagate.inject({}); httpx2.AsyncClient(); anyio.run(anyio.sleep, 0)"
    )
    subprocess.run([unpacked(carrier) / "bin/python", "-I", "-c", program], env=carrier.env, check=True)


def test_it_converts_a_checkpoint_and_the_doctor_finds_no_fault(carrier, small_checkpoint):
    assert carrier.run("models", "import", small_checkpoint, "--name", "mine").returncode == 0
    done = carrier.run("doctor")
    assert done.returncode == 0, done.out


def test_instructions_that_the_kernel_does_not_list_are_no_fault(carrier):
    cpuinfo = carrier.root / "cpuinfo"
    cpuinfo.write_text("flags : fpu\n")
    old_kernel = ("bwrap", "--dev-bind", "/", "/", "--ro-bind", cpuinfo, "/proc/cpuinfo")
    assert re.search(r"^ok +engine", carrier.run("doctor", prefix=old_kernel).out, re.MULTILINE)


def test_it_carries_every_data_file_and_no_path_of_the_builder(carrier):
    carrier.run("--help")
    inside, root = unpacked(carrier) / "bin/_internal", Path(__file__).parents[2]
    listed = subprocess.check_output(
        ["git", "ls-files", "apodex_cli", "inference", "sandbox"], cwd=root, text=True
    )
    data = [name for name in listed.splitlines() if not name.endswith(".py") or "/evals/tasks/" in name]
    assert data and [name for name in data if not (inside / name).exists()] == []
    paths = f"{root}/apodex_cli\nfile://{root}"
    assert subprocess.run(["grep", "-rlF", paths, inside]).returncode == 1


@pytest.mark.skipif(platform.machine() != "x86_64", reason="emulates older x86 processors")
@pytest.mark.parametrize(("cpu", "has_avx2"), [("Nehalem", False), ("Haswell", True)])
def test_the_engine_picks_what_an_older_cpu_can_run(carrier, small_gguf, cpu, has_avx2):
    carrier.run("--help")
    env = carrier.env | {"LLAMA_CPP_LIB_PATH": str(unpacked(carrier) / "bin/_internal/llama_cpp/lib")}
    # It would hold NumPy to the instructions of the real processor.
    env.pop("OPENBLAS_CORETYPE", None)
    program = (
        "import sys, llama_cpp; from inference.backends import start_backends; start_backends();"
        "print(llama_cpp.llama_print_system_info());"
        "model = llama_cpp.Llama(sys.argv[1], n_ctx=64, verbose=False);"
        "print(model('The capital of France is', max_tokens=1, temperature=0)['choices'][0]['text'])"
    )
    emulated = ["qemu-x86_64", "-cpu", cpu, sys.executable, "-c", program, os.fspath(small_gguf)]
    features, word = subprocess.check_output(emulated, env=env, text=True).splitlines()
    assert ("AVX2 = 1" in features, "AVX512" in features, word) == (has_avx2, False, " Paris")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="The kernels are for x86")
def test_every_variant_was_compiled_with_our_kernel(carrier):
    carrier.run("--help")
    variants = list(unpacked(carrier).glob("bin/_internal/llama_cpp/lib/libggml-cpu-*.so"))
    assert len(variants) > 1 and all(b"replaced_gemm_q4_0" in path.read_bytes() for path in variants)
