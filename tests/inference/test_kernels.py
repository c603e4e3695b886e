"""Our Q4_0 kernels, for each instruction set that this processor has, against llama.cpp's plain loops."""

import ctypes
import platform
import subprocess
from pathlib import Path

import llama_cpp
import numpy as np
import pytest

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="The kernels are for x86")

SOURCE = Path(__file__).parents[2] / "inference" / "kernels" / "q4_0.cpp"
BUILDS = {"avx2": "haswell", "avx_vnni": "alderlake", "avx512_vnni": "cascadelake"}


@pytest.fixture(scope="module")
def engine():
    library = ctypes.CDLL(str(Path(llama_cpp.__file__).parent / "lib" / "libggml-cpu.so"))
    library.ggml_cpu_init()
    return library


@pytest.fixture(params=[*BUILDS, "installed"])
def kernels(request, engine, engine_source, tmp_path):
    if request.param == "installed":
        assert hasattr(engine, "replaced_gemm_q4_0"), "The engine was built without scripts/engine.cmake"
        return engine
    if request.param not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip(f"This processor lacks {request.param}")
    includes = [f"-I{engine_source / 'ggml' / folder}" for folder in ("include", "src", "src/ggml-cpu")]
    flags = ["-std=c++17", "-O1", "-shared", "-fPIC", f"-march={BUILDS[request.param]}", *includes]
    subprocess.run(["c++", *flags, SOURCE, "-o", tmp_path / "kernels.so"], check=True)
    return ctypes.CDLL(str(tmp_path / "kernels.so"))


def blocks(random, count, scales, values):
    packed = np.empty(count, [("scales", np.float16, scales), ("values", np.int8, values.shape[1:])])
    packed["scales"], packed["values"] = random.normal(size=(count, scales)), values
    return packed


def product(function, width, weights, activations, tokens, outputs):
    """The columns past the outputs must stay as they were."""
    result = np.full((tokens, outputs + 16), 7, np.float32)
    pointers = [ctypes.c_void_p(array.ctypes.data) for array in (result, weights, activations)]
    function(width, pointers[0], ctypes.c_size_t(result.shape[1]), *pointers[1:], tokens, outputs)
    return result


def test_products_equal_llama_cpps(kernels, engine):
    random = np.random.default_rng(0)
    for tokens, outputs, width in [(1, 8, 32), (1, 40, 576), *((4 * n, 24, 96) for n in range(1, 10))]:
        group, name = (1, "ggml_gemv_q4_0_8x8_q8_0") if tokens == 1 else (4, "ggml_gemm_q4_0_8x8_q8_0")
        count = width // 32
        # After the random case, the largest and the smallest weights meet the extreme activations.
        for nibbles, level in [(None, None), (0x77, 127), (0x77, -127), (-0x78, 127), (-0x78, -127)]:
            shapes = (outputs // 8 * count, 128), (tokens // group * count, 32 * group)
            values = [
                random.integers(-127, 128, shape) if fill is None else np.full(shape, fill)
                for shape, fill in zip(shapes, (nibbles, level), strict=True)
            ]
            weights = blocks(random, len(values[0]), 8, values[0])
            activations = blocks(random, len(values[1]), group, values[1])
            ours, theirs = (
                product(function, width, weights, activations, tokens, outputs)
                for function in (getattr(kernels, name), getattr(engine, f"{name}_generic"))
            )
            np.testing.assert_allclose(ours, theirs, atol=1e-5 * np.abs(theirs).max())
