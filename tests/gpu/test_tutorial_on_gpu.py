"""The tutorial's program computes what the page shows."""

from manual import follow, tutorial


def test_the_tutorials_program_runs(project, gpu_target):
    follow(project, "".join(tutorial()))
