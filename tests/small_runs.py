"""Quick jobs on the examples, and the files that they leave."""

import subprocess
import sys
from pathlib import Path

import toposieve

EXAMPLES = Path(toposieve.__file__).parent / "examples"
LIGAND, WAVES = (EXAMPLES / name / "problem.yaml" for name in ("ligand", "waves"))


def tables_in(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("*.tsv")}


def start(*arguments):
    command = [sys.executable, "-m", "toposieve", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
