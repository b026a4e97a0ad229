import os
from pathlib import Path

import pytest

_DEFAULT_SUITES = Path(__file__).resolve().parents[2] / "shared" / "suites"


@pytest.fixture(scope="session")
def suites():
    """Other people's test suites, which are read in place."""
    folder = Path(os.environ.get("TOPOSIEVE_SUITES", _DEFAULT_SUITES))
    if not folder.is_dir():
        pytest.skip(f"no test suites at {folder}: set TOPOSIEVE_SUITES")
    return folder
