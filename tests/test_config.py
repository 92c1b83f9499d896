import re
from pathlib import Path

import numpy as np
import pytest

import isoforest
from isoforest._native._cpu import AVAILABLE


def shown(capsys):
    isoforest.show_config()
    return dict(line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines())


def test_the_best_kernel_is_shown(capsys, monkeypatch):
    monkeypatch.delenv("ISOFOREST_KERNEL", raising=False)
    config = shown(capsys)
    assert config["kernel"] == AVAILABLE[-1]
    assert config["numpy"] == np.__version__


@pytest.mark.parametrize("name", ["walk", *AVAILABLE])
def test_a_forced_kernel_is_shown(capsys, monkeypatch, name):
    monkeypatch.setenv("ISOFOREST_KERNEL", name)
    assert shown(capsys)["kernel"] == f"{name} (set by ISOFOREST_KERNEL)"


def test_an_unknown_kernel_is_refused(monkeypatch):
    monkeypatch.setenv("ISOFOREST_KERNEL", "sse9")
    with pytest.raises(ValueError, match=r"'sse9'.*portable"):
        isoforest.show_config()


def test_the_available_kernels_are_those_that_linux_reports():
    cpuinfo = Path("/proc/cpuinfo")
    if not cpuinfo.exists():
        pytest.skip("needs Linux")
    flags = set(cpuinfo.read_text().split())
    needs = {
        "portable": set(),
        "avx2": {"avx2"},
        "avx512": {"avx512f", "avx512dq", "avx512bw", "avx512vl", "avx512vbmi", "avx512_vbmi2"},
    }
    assert list(AVAILABLE) == [name for name in needs if needs[name] <= flags]


def test_every_header_that_is_named_is_in_the_include_folder():
    include = Path(isoforest.get_include())
    files = [*include.parent.rglob("*.pxd"), *include.rglob("*.h")]
    named = {name for f in files for name in re.findall(r'"(isoforest/\w+\.h)"', f.read_text())}
    assert "isoforest/walk.h" in named
    assert [name for name in named if not (include / name).is_file()] == []
