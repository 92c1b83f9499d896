import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from isoforest import AutoDetector, IsolationForest, export_c
from isoforest._native._cpu import AVAILABLE
from tests.model.fitted import fitted, probe_rows, scores_of, training_rows

WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Werror"]
# GNU modes fuse a multiply and an add wherever the processor can, unless the source forbids it.
FUSING = ["-mfma"] if "avx2" in AVAILABLE else []
COMPILERS = {
    "c99": ["cc", "-std=c99", "-O1"],
    "fusing": ["cc", "-std=gnu11", "-O2", *FUSING],
    "c++11": ["c++", "-std=c++11", "-x", "c++"],
    "c++20": ["c++", "-std=c++20", "-x", "c++"],
}
MODELS = [
    "plain",
    "oblique",
    "one row",
    "converted",
    "stream",
    "auto",
    "auto named",
    "auto learned",
]


def build_and_run(folder, compiler, names, body, stdin=b""):
    if sys.platform == "win32" or not shutil.which(compiler[0]):
        pytest.skip(f"needs {compiler[0]}")
    includes = "".join(f'#include "{name}.h"\n' for name in names)
    program = f"#include <stdio.h>\n{includes}int main(void) {{ {body} return 0; }}\n"
    (folder / "main.c").write_text(program)
    sources = [f"{name}.c" for name in ["main", *names]]
    subprocess.run([*compiler, *WARNINGS, *sources, "-o", "main", "-lm"], cwd=folder, check=True)
    return subprocess.check_output([folder / "main"], input=stdin)


@pytest.mark.parametrize("compiler", COMPILERS)
def test_several_models_in_one_program_score_and_flag_to_the_bit(tmp_path, compiler):
    names = [model.replace(" ", "_") for model in MODELS]
    for model, name in zip(MODELS, names, strict=True):
        export_c(fitted(model), tmp_path, name=name)
    calls = "".join(
        f"out[0] = {name}_score(row); out[1] = out[0] > {name.upper()}_THRESHOLD;"
        "fwrite(out, sizeof out, 1, stdout);"
        for name in names
    )
    body = "double row[PLAIN_N_FEATURES], out[2];"
    body += f"while (fread(row, sizeof row, 1, stdin)) {{{calls}}}"
    X = probe_rows()
    output = build_and_run(tmp_path, COMPILERS[compiler], names, body, X.tobytes())
    results = np.frombuffer(output).reshape(len(X), len(MODELS), 2).transpose(1, 2, 0)
    for model, (scores, flags) in zip(MODELS, results, strict=True):
        assert_array_equal(scores, scores_of(fitted(model), X), model)
        assert_array_equal(flags, scores > fitted(model).threshold_, model)


def test_column_names_stay_text(tmp_path):
    names = ['"}; int x = {"', "a\\\n#error */ /*", "??/ größe 価格\x017", "{name} %s"]
    frame = pd.DataFrame(training_rows(), columns=names)
    IsolationForest(n_estimators=2).fit(frame).save(tmp_path / "model.isf")
    export_c(tmp_path / "model.isf", tmp_path / "new" / "folder")
    body = 'for (int i = 0; i < ANOMALY_N_FEATURES; i++) printf("%s|", anomaly_features[i]);'
    output = build_and_run(tmp_path / "new" / "folder", COMPILERS["c99"], ["anomaly"], body)
    assert output.decode().split("|")[:-1] == names


def test_columns_without_names_take_no_room(tmp_path):
    X = sparse.csr_array((np.arange(9.0), np.arange(9), np.arange(10)), shape=(9, 10**6))
    export_c(IsolationForest(n_estimators=2).fit(X), tmp_path)
    assert (tmp_path / "anomaly.c").stat().st_size < 100_000


def test_fast_math_does_not_compile(tmp_path, capfd):
    export_c(fitted("plain"), tmp_path)
    with pytest.raises(subprocess.CalledProcessError):
        build_and_run(tmp_path, ["cc", "-ffast-math"], ["anomaly"], "")
    assert "without -ffast-math" in capfd.readouterr().err


@pytest.mark.parametrize("name", ["", "../up", "2nd", "two words", "a;b", "a\n", "isf_walk", "_a"])
def test_a_name_must_suit_c(tmp_path, name):
    with pytest.raises(ValueError, match="lower-case C name"):
        export_c(fitted("plain"), tmp_path, name=name)


def test_what_cannot_be_exported_is_refused_and_nothing_is_written(tmp_path, rng):
    wide = IsolationForest(n_estimators=1500, random_state=0).fit(rng.normal(size=(64, 100_000)))
    for model, message in [
        (fitted("table auto"), "needs Python"),
        (AutoDetector(), "not fitted"),
        (wide, "bytes of stack"),
    ]:
        with pytest.raises(ValueError, match=message):
            export_c(model, tmp_path / "out")
    assert not any(tmp_path.iterdir())
