"""Installations that lack something: a place to write, Antimony, or Linux."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import llvmlite.binding as llvm
import pytest
from written_models import EXAMPLES, model_file

import toposieve
from toposieve.engine.native import target_machine


def test_it_runs_with_nowhere_to_keep_compiled_code(tmp_path):
    # Files stand where the folders would be, since permissions do not hold back root.
    package = tmp_path / "toposieve"
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(toposieve.__file__).parent, package, ignore=ignored)
    for folder in [package, *(each for each in package.rglob("*") if each.is_dir())]:
        (folder / "__pycache__").touch()
    home = str(package / "__pycache__")
    settings = {"PYTHONPATH": str(tmp_path), "HOME": home, "XDG_CACHE_HOME": home}
    command = [sys.executable, "-m", "toposieve", "score", EXAMPLES / "ligand" / "problem.yaml"]
    env = os.environ | settings | {"NUMBA_CACHE_DIR": ""}
    result = subprocess.run(command, env=env, capture_output=True, text=True, cwd=tmp_path)
    assert result.stdout.startswith("nllh"), result.stderr


def test_only_antimony_models_need_antimony(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "antimony", None)
    assert toposieve.load(EXAMPLES / "ligand" / "problem.yaml").score().chi2.notna().all()
    with pytest.raises(toposieve.InputError, match="give the model as SBML"):
        toposieve.simulate(model_file(tmp_path, "x' = 1; x = 0"), [1])


@pytest.mark.skipif("x86_64" not in llvm.get_default_triple(), reason="compiles for x86-64")
def test_kernels_are_elf_objects_on_windows_too():
    module = llvm.parse_assembly("define void @f() { ret void }")
    assert target_machine("x86_64-pc-windows-msvc").emit_object(module).startswith(b"\x7fELF")
