"""PTX that is made once and assembled for each target gives the code of nvcc with that -gencode."""

import pytest
from installed import need
from machine_code import differences, kernels_of

SOURCE = 'extern "C" __global__ void k(float *x) { *x = *x / x[2] * x[1] + __CUDA_ARCH__; }'


@pytest.mark.parametrize("options", [[], ["--use_fast_math"], ["--fmad=false", "--maxrregcount=24"], ["-G"]])
def test_the_two_stages_give_the_code_of_one(project, options):
    archs = ["sm_80", "sm_86", "sm_90"]
    need(*archs, compiler="toolchain")
    project.write("m.cu", SOURCE)
    module = {
        "name": "m",
        "sources": "m.cu",
        "virtual_archs": ["compute_80", "compute_90"],
        "options": options,
    }
    project.build({"name": "test", "archs": archs, "modules": [module]})
    for virtual, real in ((80, 80), (80, 86), (90, 90)):
        project.run(
            "-cubin", f"-gencode=arch=compute_{virtual},code=sm_{real}", *options, "m.cu", program="nvcc"
        )
        plain = kernels_of((project.dir / "m.cubin").read_bytes())
        assert differences(kernels_of(project.image("m", f"sm_{real}"))["k"], plain["k"]) == []
