"""A run's own copy of its problem's files."""

import os
import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from toposieve.errors import InputError
from toposieve.runs.store import Store


def keep_inputs(
    store: Store, problem: Path, hypotheses: Path | None, files: Mapping[Path, bytes]
) -> None:
    """Copy in the files, by absolute path, or refuse them if the run was made from other ones."""
    # Files on several Windows drives have no folder in common, and so keep their whole paths.
    paths = {path: PurePosixPath(path.as_posix()) for path in files}
    shared = (up for up in paths[problem].parents if all(up in x.parents for x in paths.values()))
    top = next(shared, PurePosixPath())
    names = {path: str(PurePosixPath(*x.parts[len(top.parts) :])) for path, x in paths.items()}
    given = {names[path]: content for path, content in files.items()}
    if not (kept := store.inputs()):
        table = hypotheses and names[hypotheses]
        about = {"yaml": names[problem], "hypotheses": table, "folder": top.as_posix()}
        store.save({"problem": about}, inputs=given)
    elif changed := sorted({name for name, _ in _by_file_name(kept) ^ _by_file_name(given)}):
        raise InputError(
            f"{store.folder}: this run was made from other inputs ({', '.join(changed)} "
            "changed); choose another folder for the results"
        )


def restore_inputs(store: Store, folder: Path) -> tuple[Path, Path | None]:
    """Write the inputs under `folder`. Returns the problem's YAML file and its hypotheses."""
    if (about := store.load("problem")) is None:
        raise InputError(f"{store.folder}: this run holds no PEtab problem; run `filter` or `rank`")
    # The files name each other by absolute paths or by way of "..", so the whole path is kept.
    top = PurePosixPath(about.get("folder", "/"))

    def inside(name: str) -> Path:
        anchor, *parts = (top / name).parts
        path = folder.joinpath(anchor.strip("/:"), *parts)
        if not path.resolve().is_relative_to(folder.resolve()):
            raise InputError(f"{store.folder}: the input '{name}' lies outside the run")
        return path

    files = store.inputs()
    moved = {os.fsencode(top / name): os.fsencode(inside(name)) for name in files}
    absolute = re.compile(rb"(?<![\w./-])(?:%b)" % b"|".join(map(re.escape, moved)))
    for name, content in files.items():
        inside(name).parent.mkdir(parents=True, exist_ok=True)
        inside(name).write_bytes(absolute.sub(lambda found: moved[found[0]], content))
    return inside(about["yaml"]), inside(about["hypotheses"]) if about["hypotheses"] else None


def _by_file_name(files: Mapping[str, bytes]) -> set[tuple[str, bytes]]:
    return {(PurePosixPath(name).name, content) for name, content in files.items()}
