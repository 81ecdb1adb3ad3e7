import subprocess
import sys

import pytest

from crowdsweep_common.memory import cgroup_limits


@pytest.mark.parametrize(
    ("groups", "files", "limits"),
    [
        ("0::/", {"memory.max": "700"}, [700]),
        ("0::/slurm/job/step", {"slurm/job/step/memory.max": "max", "slurm/job/memory.max": "800"}, [800]),
        ("5:cpu:/a\n4:memory:/docker/abc\n0::/", {"memory/memory.limit_in_bytes": "900"}, [900]),
        (None, {}, []),
    ],
)
def test_the_limits_of_a_container_or_a_cluster_s_job_are_found(tmp_path, groups, files, limits):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()} | {"proc/self/cgroup": groups}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        if text:
            (tmp_path / name).write_text(text + "\n")
    assert list(cgroup_limits(tmp_path)) == limits


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces it")
def test_work_past_a_ulimit_is_refused(tmp_path):
    rows = "".join(f"a,{number},0\n" for number in range(12_000))
    (tmp_path / "marks.csv").write_text("file_rad,x,y\n" + rows)
    apply = "apply marks.csv --out objects.csv --engine sklearn --min-samples 3 --epsilon 5"
    command = f"ulimit -d 3906250; exec '{sys.executable}' -m crowdsweep {apply}"
    ended = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert ended.returncode == 2
    assert "needs 3.5 GB, and the limit is half of the memory that this process may have (2.0 GB)" in ended.stderr
