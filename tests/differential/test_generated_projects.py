"""kbake's code for a generated project is what plain nvcc or hipcc makes of a twin with hand-written bounds.

KBAKE_TEST_PROJECTS=FIRST-LAST tries other seeds, and many_seeds.py tries them in parallel.
"""

import os

import pytest
from generator import Bound, Row, Sample
from machine_code import differences
from plain_compilers import compile_plainly
from trial import Trial, parse_seeds

# 297 has an include folder that does not exist, and 408 bounds a specialisation of a bounded prototype.
USUAL_SEEDS = [1, 2, 3, 297, 408]
CHOSEN = os.environ.get("KBAKE_TEST_PROJECTS")


@pytest.mark.parametrize("seed", parse_seeds(CHOSEN) if CHOSEN else USUAL_SEEDS)
def test_a_project_has_the_code_of_its_twin(tmp_path, seed):
    trial = Trial(seed, tmp_path)
    assert trial.run() > len(trial.sample.offered)


@pytest.mark.parametrize("seed", [1, 3], ids=["cuda", "hip"])
def test_the_comparison_sees_a_wrong_block_count_and_nothing_else(tmp_path, seed):
    sample = Sample(seed)
    first = sample.kernels[0]
    sample.rows = [Row("", sample.kernels, Bound(256, 1))]
    options, twins = sample.options(), []
    for blocks in (1, 8):
        sample.file_rows = [Row("", [first], Bound(256, blocks))]
        sample.write(tmp_path)
        twins.append(compile_plainly(tmp_path, "src/twin.cu", sample.arch, *options))
    loose, tight = twins
    assert len(loose) == len(sample.kernels)
    for symbol, kernel in loose.items():
        found = differences(tight[symbol], kernel)
        assert "the machine code differs" in found if kernel.holds(first.stamp) else not found
