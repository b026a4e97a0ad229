"""Machine code that is kept on disk."""

import math
import subprocess
import sys

import numpy as np
import pytest
from written_models import EXAMPLES, model_file

from toposieve.engine import code_cache, sparse_lu
from toposieve.engine.emitter import Emitter
from toposieve.engine.instructions import Lanes
from toposieve.engine.solver import Processor
from toposieve.engine.trajectories import Trajectories
from toposieve.formats.models import read_model
from toposieve.problem.expression import symbol


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TOPOSIEVE_CACHE", str(tmp_path / "code"))
    return tmp_path / "code"


@pytest.fixture
def compiles(tmp_path, monkeypatch, folder):
    """Solves a decay from scratch, checks the answer, and says whether that took compiling."""
    emitted, module = [], Emitter.module
    monkeypatch.setattr(Emitter, "module", lambda *args: emitted.append(1) or module(*args))

    def solve(rate=1.0, device=None):
        emitted.clear()
        network = read_model(model_file(tmp_path, f"x' = -{rate} * x; x = 1"))
        decay = Trajectories(network, [], [symbol("x")], device=device)
        end = decay(np.empty((1, 0)), np.ones(1), rtol=1e-7)[0].item()
        assert end == pytest.approx(math.exp(-rate), rel=1e-6)
        return bool(emitted)

    return solve


def test_only_the_very_same_code_is_reused(compiles, monkeypatch):
    assert [compiles(), compiles(), compiles(1.001), compiles()] == [True, False, True, False]
    assert compiles(device=Processor(Lanes(1, 1)))
    monkeypatch.setattr(sparse_lu, "_MOST_WRITTEN_OUT", 0)
    assert compiles()
    monkeypatch.setattr(code_cache, "_source_digest", lambda: b"another release")
    assert compiles()


def test_a_damaged_or_misplaced_file_is_replaced(folder):
    code_cache.cached("a", lambda: b"first")
    (path,) = folder.iterdir()
    code_cache.cached("b", lambda: b"other")
    (other,) = set(folder.iterdir()) - {path}
    for content in (b"", path.read_bytes()[:-1], other.read_bytes()):
        path.write_bytes(content)
        assert code_cache.cached("a", lambda: b"again") == b"again"
        assert code_cache.cached("a", pytest.fail) == b"again"


@pytest.mark.parametrize("setting", ["", "file/code"])
def test_nothing_is_kept_without_a_folder(tmp_path, monkeypatch, setting):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TOPOSIEVE_CACHE", setting)
    (tmp_path / "file").touch()
    assert [code_cache.cached("a", make) for make in (b"x".lower, b"x".upper)] == [b"x", b"X"]
    assert [each.name for each in tmp_path.iterdir()] == ["file"]


def test_the_folder_stays_small_and_foreign_files_stay(folder, monkeypatch):
    monkeypatch.setattr(code_cache, "_MOST_BYTES", 3500)
    folder.mkdir()
    (folder / "thesis.txt").write_bytes(bytes(5000))
    for key in "abcdefg":
        code_cache.cached(key, lambda: bytes(1000))
    assert len(list(folder.iterdir())) == 4
    assert (folder / "thesis.txt").exists()


def test_another_process_finds_the_code(folder, monkeypatch):
    command = [sys.executable, "-m", "toposieve", "score", EXAMPLES / "tor_core" / "problem.yaml"]
    outputs = set()
    for seed in "12":  # which orders sets of names
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        outputs.add(subprocess.check_output(command))
    assert len(outputs) == len(list(folder.iterdir())) == 1
