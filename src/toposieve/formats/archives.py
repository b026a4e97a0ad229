"""Compressed files, and COMBINE archives (Bergmann et al. 2014)."""

import atexit
import gzip
import shutil
import tempfile
import zipfile
import zlib
from pathlib import Path
from xml.etree import ElementTree

from toposieve.errors import InputError
from toposieve.formats.limits import LIMITS, check_size

_GZIP, _ZIP = b"\x1f\x8b", b"PK\x03\x04"
_UNREADABLE = (
    OSError,
    EOFError,
    RuntimeError,
    zlib.error,
    zipfile.BadZipFile,
    ElementTree.ParseError,
)


def is_packed(path: Path) -> bool:
    return _signature(path).startswith((_GZIP, _ZIP))


def model_in(archive: Path) -> Path:
    if _signature(archive).startswith(_GZIP):
        return _gunzip(archive)
    listed = _unpack(archive)
    return _only(
        archive, {x: entry for x, entry in listed.items() if "sbml" in entry[0]}, "SBML model"
    )


def problem_in(archive: Path) -> Path:
    listed = _unpack(archive)
    found = {x: entry for x, entry in listed.items() if x.suffix.lower() in (".yaml", ".yml")}
    return _only(archive, found, "PEtab YAML file")


def _signature(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(len(_ZIP))
    except OSError:  # whoever reads it says why
        return b""


def _temporary(name: str) -> Path:
    """A place that lasts as long as this process."""
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder).resolve() / name


def _gunzip(path: Path) -> Path:
    try:
        with gzip.open(path) as file:
            content = file.read(LIMITS["megabytes"] * 10**6 + 1)
    except _UNREADABLE as error:
        raise InputError(f"{path}: it cannot be unpacked ({error})") from None
    check_size(f"{path}, unpacked", len(content) / 1e6, "megabytes")
    unpacked = _temporary(path.name)
    unpacked.write_bytes(content)
    return unpacked


def _unpack(archive: Path) -> dict[Path, tuple[str, bool]]:
    """The manifest's files, with their format and whether they are its master."""
    folder = _temporary(archive.name)
    try:
        with zipfile.ZipFile(archive) as packed:
            size = sum(member.file_size for member in packed.infolist())
            check_size(f"{archive}, unpacked", size / 1e6, "megabytes")
            if "manifest.xml" not in packed.namelist():
                raise InputError(f"{archive}: this is no COMBINE archive: it has no manifest.xml")
            packed.extractall(folder)
        entries = ElementTree.parse(folder / "manifest.xml").findall("{*}content")
    except _UNREADABLE as error:
        raise InputError(f"{archive}: it cannot be unpacked ({error})") from None
    listed = {
        (folder / each.get("location", "").lstrip("/")).resolve(): (
            each.get("format", "").lower(),
            each.get("master") in ("true", "1"),
        )
        for each in entries
    }
    return {x: entry for x, entry in listed.items() if x.is_relative_to(folder) and x.is_file()}


def _only(archive: Path, found: dict[Path, tuple[str, bool]], kind: str) -> Path:
    meant = [path for path, (_, is_master) in found.items() if is_master] or list(found)
    if not meant:
        raise InputError(f"{archive}: its manifest lists no {kind}")
    if len(meant) > 1:
        names = ", ".join(path.name for path in meant)
        raise InputError(f"{archive}: any of {names} could be meant: unpack it, and name one")
    return meant[0]
