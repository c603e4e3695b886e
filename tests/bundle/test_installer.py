"""The installer's choices on other systems, whose package managers and graphics tools are stand-ins here."""

import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BASICS = ("bash", "sh", "dirname", "cat", "grep", "sed", "rm")


class Machine:
    """Runs a copy of the installer, with programs that only record how they were called."""

    def __init__(self, folder):
        self.folder, self.log = folder, folder / "log"
        shutil.copytree(ROOT / "scripts", folder / "scripts")
        for name in ("install.sh", "pyproject.toml"):
            shutil.copy(ROOT / name, folder)
        (folder / "bin").mkdir()
        self.log.touch()
        for name in BASICS:
            (folder / "bin" / name).symlink_to(shutil.which(name))
        self.has("sudo")
        self.has("apodex", says="exit\nfrom apodex_cli")
        self.has("uname", says="echo Linux")
        self.has("id", says="echo 1000")
        self.has("uv", says=f"echo {folder}/bin")
        self.builds("true")
        self.vulkan = folder / "include/vulkan/vulkan_core.h"
        self.vulkan.parent.mkdir(parents=True)
        self.vulkan.write_text("#define VK_EXT_layer_settings 1")

    def has(self, *names, says=""):
        for name in names:
            program = self.folder / "bin" / name
            program.write_text(f'#!/bin/sh\necho "{name} $*" >> {self.log}\n{says}\n')
            program.chmod(0o755)

    def builds(self, when):
        script = f'#!/bin/sh\necho "engine [$CMAKE_ARGS]" >> {self.log}\n{when} && echo engine.whl\n'
        (self.folder / "scripts/engine-wheel.sh").write_text(script)

    def install(self, *options, **env):
        env |= {"PATH": str(self.folder / "bin"), "HOME": str(self.folder), "CUDACXX": "the-nvcc"}
        env["VULKAN_SDK"] = str(self.folder)
        done = subprocess.run(
            [self.folder / "install.sh", "--no-demo", *options], env=env, capture_output=True, text=True
        )
        done.calls = self.log.read_text().splitlines()
        done.engines = [call[8:-1].strip() for call in done.calls if call.startswith("engine")]
        return done


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.fixture
def equipped(machine):
    machine.has("bwrap", "git", "c++", "make", "python3", "dnf")
    return machine


@pytest.mark.parametrize(
    ("manager", "ending"),
    [
        ("apt-get", "--no-install-recommends bubblewrap g++ make python3"),
        ("dnf", "dnf install -y bubblewrap gcc-c++ make python3"),
        ("pacman", "pacman -S --needed --noconfirm bubblewrap gcc make python"),
    ],
)
def test_each_system_is_asked_for_what_is_missing_by_its_own_names(machine, manager, ending):
    machine.has(manager, "git")
    done = machine.install()
    (asked,) = (call for call in done.calls if call.startswith("sudo"))
    assert (done.returncode, asked.endswith(ending), done.calls[-1]) == (0, True, "apodex models pull")


@pytest.mark.parametrize("restricted", [0, 1])
def test_no_model_is_downloaded_while_the_jail_does_not_start(equipped, restricted):
    equipped.has("apodex", says="echo 'fault jail     It is denied.'; exit 5\nfrom apodex_cli")
    (equipped.folder / "bin/cat").unlink()
    equipped.has(
        "cat", says=f'case $1 in /proc/*) echo {restricted} ;; *) {shutil.which("cat")} "$@" ;; esac'
    )
    done = equipped.install()
    assert (done.returncode, "apodex models pull" in done.calls) == (1, False)
    assert "It is denied." in done.stderr
    assert ("\n  sudo apparmor_parser -r /etc/apparmor.d/bwrap" in done.stderr) == restricted


def test_an_unknown_system_is_told_what_to_install(machine):
    done = machine.install()
    assert (done.returncode, "bubblewrap git c++ make python3" in done.stderr, done.engines) == (1, True, [])


def test_a_mac_needs_a_container_engine_and_gets_its_image(machine):
    machine.has("uname", says="echo Darwin")
    machine.has("xcode-select")
    assert "start Docker or Podman" in machine.install().stderr
    machine.has("docker")
    done = machine.install()
    assert (done.returncode, done.engines) == (0, [""])
    assert done.calls[-3:] == ["apodex jail build", "apodex doctor", "apodex models pull"]


@pytest.mark.parametrize(
    ("tools", "options", "switch"),
    [
        ({"nvidia-smi": "echo GPU 0: a card", "the-nvcc": ""}, (), "-DGGML_CUDA=ON"),
        ({"nvidia-smi": "echo GPU 0: a card", "the-nvcc": ""}, ("--gpu", "none"), ""),
        ({"nvidia-smi": "echo No devices found.", "the-nvcc": ""}, (), ""),
        ({"nvidia-smi": "echo GPU 0: a card"}, (), ""),
        ({"vulkaninfo": "echo deviceType = PHYSICAL_DEVICE_TYPE_DISCRETE_GPU"}, (), "-DGGML_VULKAN=ON"),
        ({"vulkaninfo": "echo deviceType = PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU"}, (), ""),
        ({}, ("--gpu", "vulkan"), "-DGGML_VULKAN=ON"),
    ],
)
def test_the_engine_is_built_for_the_card_that_is_found(equipped, tools, options, switch):
    for name, says in tools.items():
        equipped.has(name, says=says)
    done = equipped.install(*options)
    assert (done.returncode, done.engines) == (0, [switch])


def test_a_cuda_engine_is_told_where_its_toolkits_libraries_are(equipped):
    equipped.has("the-nvcc")
    (equipped.folder / "lib64").mkdir()
    (equipped.folder / "lib64/libcudart.so").touch()
    equipped.builds(f'echo "$LDFLAGS" >> {equipped.log}')
    assert f"-Wl,-rpath,{equipped.folder}/lib64 -s" in equipped.install("--gpu", "cuda", LDFLAGS="-s").calls


def test_a_failed_gpu_build_falls_back_to_the_cpu_unless_it_was_asked_for(equipped):
    equipped.has("nvidia-smi", "the-nvcc", says="echo GPU 0: a card")
    equipped.builds('[ -z "$CMAKE_ARGS" ]')
    done = equipped.install()
    assert (done.returncode, done.engines, "on the CPU" in done.stderr) == (0, ["-DGGML_CUDA=ON", ""], True)
    assert equipped.install("--gpu", "cuda").returncode == 1


@pytest.mark.parametrize(
    "words", ["--gpu metal", "--offline", "--offline kit --model m", "--uninstall --analysis"]
)
def test_wrong_usage_does_nothing(equipped, words):
    done = equipped.install(*words.split())
    assert (done.returncode, done.calls, done.stderr[:6]) == (2, [], "Usage:")


def test_an_installer_that_was_cut_short_fails_and_does_nothing(equipped):
    script = equipped.folder / "install.sh"
    script.write_text(script.read_text().partition('if [ -n "$demo" ]')[0])
    done = equipped.install()
    assert (done.returncode, done.calls) == (2, [])


def test_old_vulkan_headers_are_refused_before_the_build(equipped):
    equipped.vulkan.write_text("#define VK_HEADER_VERSION 239")
    done = equipped.install("--gpu", "vulkan")
    assert (done.returncode, "too old" in done.stderr, done.engines) == (1, True, [])


def test_installing_leaves_a_program_that_is_not_ours(equipped):
    equipped.has("apodex")
    done = equipped.install()
    assert (done.returncode, "is another program" in done.stderr, done.engines) == (1, True, [])


def test_uninstalling_leaves_a_program_that_is_not_ours(machine):
    other = machine.folder / ".local/bin/apodex"
    other.parent.mkdir(parents=True)
    other.write_text("#!/bin/sh\nmine\n")
    (machine.folder / "bin/apodex-cli").mkdir()
    done = machine.install("--uninstall")
    assert (other.exists(), done.calls[-1]) == (True, "uv tool uninstall --quiet apodex-cli")
