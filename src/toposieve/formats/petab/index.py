"""The YAML file that lists the files of a PEtab problem."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from toposieve.errors import Faults, InputError, did_you_mean
from toposieve.formats.grids import read_text
from toposieve.formats.limits import check_size

TABLES = ("parameter", "condition", "experiment", "observable", "measurement", "mapping")
_KEYS = (
    *(f"{kind}_files" for kind in (*TABLES, "sbml", "model", "visualization")),
    *("parameter_file", "format_version", "problems", "extensions", "id"),
)


@dataclass(frozen=True)
class Index:
    path: Path
    version: int
    model: Path
    tables: dict[str, list[Path]]  # by each kind in TABLES


def read_yaml(path: Path) -> dict[str, Any]:
    if not path.is_file():
        cause = "this is a folder; name the YAML file in it" if path.is_dir() else "no such file"
        raise InputError(f"{path}: {cause}")
    check_size(path, path.stat().st_size / 1e6, "megabytes of YAML")
    try:
        content = yaml.load(read_text(path), yaml.BaseLoader)  # every value stays text
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}" if mark else path
        raise InputError(f"{place}: not valid YAML: {getattr(error, 'problem', error)}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path}: not a PEtab YAML file (`toposieve init` writes one)")
    return content


def read_index(path: Path) -> Index:
    content, faults = read_yaml(path), Faults()
    version = content.get("format_version")
    if not isinstance(version, str) or version.split(".")[0] not in ("1", "2"):
        raise InputError(f"{path}: format_version must be PEtab's 1 or 2")
    sections = [content, *_listed(content.get("problems"))]
    if not all(isinstance(section, dict) for section in sections):
        raise InputError(f"{path}: each entry of 'problems' must list files by kind")
    for key in (key for section in sections for key in section if key not in _KEYS):
        if hint := did_you_mean(key, _KEYS):
            faults.add(str(path), f"unknown key '{key}'{hint}")
    for name, extension in _entries(content.get("extensions")):
        if str(extension.get("required")).lower() != "false":
            faults.add(str(path), f"the PEtab extension '{name}' is not supported")

    def files(*keys: str, names: tuple[Any, ...] = ()) -> list[Path]:
        listed = [name for each in sections for key in keys for name in _listed(each.get(key))]
        found = []
        for name in (*names, *listed):
            with faults.at(str(path)):
                found.append(_locate(name, path.parent))
        return list(dict.fromkeys(found))

    described = [model for each in sections for _, model in _entries(each.get("model_files"))]
    for language in {str(model.get("language", "sbml")) for model in described}:
        if language.lower() not in ("sbml", "antimony"):
            faults.add(str(path), f"the model language '{language}' is not supported")
    models = files("sbml_files", names=tuple(model.get("location") for model in described))
    tables = {kind: files(f"{kind}_files", f"{kind}_file") for kind in TABLES}
    faults.raise_any()
    if len(models) != 1:
        cause = "problems with several models are not supported" if models else "it names no model"
        raise InputError(f"{path}: {cause}")
    return Index(path, int(version[0]), models[0], tables)


def _listed(value: Any) -> list[Any]:
    if value in (None, "", "null", "~"):
        return []
    return value if isinstance(value, list) else [value]


def _entries(value: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    if isinstance(value, dict):
        yield from ((key, each if isinstance(each, dict) else {}) for key, each in value.items())


def _locate(name: Any, folder: Path) -> Path:
    if not isinstance(name, str):
        raise InputError("a file name is missing")
    if "://" in name:
        raise InputError(f"'{name}' must be a local file; nothing is downloaded")
    path = folder / name
    if not path.is_file():
        neighbours = (each.name for each in path.parent.glob("*"))
        raise InputError(f"no such file: {path}{did_you_mean(path.name, neighbours)}")
    return path
