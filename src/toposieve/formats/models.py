"""Model files: SBML, and by way of it Antimony and IQM Tools."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import libsbml

from toposieve.errors import InputError
from toposieve.formats.archives import is_packed, model_in
from toposieve.formats.grids import read_text
from toposieve.formats.limits import check_size
from toposieve.formats.nesting import count_submodels
from toposieve.formats.sbml import to_network
from toposieve.formats.sbml_writer import to_sbml
from toposieve.problem.network import Network

_UNDERSTOOD_PACKAGES = ("comp", "l3v2extendedmath")
# SBML's rules on metaids, SBO terms, unit ids, annotations and notes, which no number depends on.
_HARMLESS = {10307, 10308, 10309, 10311, *range(10401, 10405), *range(10801, 10806)}
_DRAWING = re.compile(r"[Pp]ackage '?(layout|render)")  # libSBML counts some as faults of the core
_ANTIMONY_IMPORT = re.compile(r'^\s*import\s+"([^"\n]+)"', re.MULTILINE)


@dataclass(frozen=True)
class ModelFile:
    document: libsbml.SBMLDocument  # with submodels flattened
    files: tuple[Path, ...]  # the file itself, then those that it imports

    def network(self) -> Network:
        return to_network(self.document.getModel(), self.files[0])


def read_model(path: Path | str) -> Network:
    """The root model in an SBML, Antimony or IQM Tools file."""
    return open_model(path).network()


def open_model(path: Path | str) -> ModelFile:
    path = Path(path)
    if is_packed(path):
        return ModelFile(_open_text(model_in(path)).document, (path,))
    return _open_text(path)


def _open_text(path: Path) -> ModelFile:
    text = _text(path)
    files = tuple(_with_imports(path, {}))
    check_size(path, count_submodels([text, *map(_text, files[1:])]), "submodels")
    document = libsbml.readSBMLFromString(text if _is_xml(text) else _translate(text, path))
    document.setLocationURI(f"file:{path.resolve().as_posix()}")
    _drop_drawings(document)
    _check_packages(document, path)
    _check_log(document, path)
    if document.getModel() is None:
        raise InputError(f"{path}: it holds no model")
    if document.getLevel() < 2:
        raise InputError(f"{path}: SBML level 1 is not supported; save it as level 2 or 3")
    if document.isPackageEnabled("comp"):
        _flatten(document, path)
    return ModelFile(document, files)


def _text(path: Path) -> str:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    check_size(path, path.stat().st_size / 1e6, "megabytes")
    text = read_text(path)
    if not text.strip():
        raise InputError(f"{path}: the file is empty")
    # It is decoded now, whatever encoding its declaration names.
    return re.sub(r"\A(\s*)<\?xml[^>]*>", r'<?xml version="1.0" encoding="UTF-8"?>\1', text)


def _is_xml(text: str) -> bool:
    return text.lstrip().startswith("<")


def _with_imports(path: Path, found: dict[Path, Path]) -> list[Path]:
    if path.resolve() not in found:
        found[path.resolve()] = path
        for source in _imports(_text(path)):
            if "://" in source:
                raise InputError(f"{path}: the imported model '{source}' must be a local file")
            _with_imports(path.parent / source, found)
    return list(found.values())


def _imports(text: str) -> Iterator[str]:
    if not _is_xml(text):
        yield from _ANTIMONY_IMPORT.findall(text)
    elif "externalModelDefinition" in text:
        document = libsbml.readSBMLFromString(text)
        if (comp := document.getPlugin("comp")) is not None:
            for each in comp.getListOfExternalModelDefinitions():
                yield re.sub("^file:(//)?", "", each.getSource())


def _translate(text: str, path: Path) -> str:
    if "**********" in text:  # spares other models the import of IQM's parser
        from toposieve.formats.iqm.model import read_iqm_model
        from toposieve.formats.iqm.syntax import is_iqm

        if is_iqm(text):
            return to_sbml(read_iqm_model(path)[0])
    return _from_antimony(text, path)


def _from_antimony(text: str, path: Path) -> str:
    try:
        import antimony
    except ImportError:
        cause = "the package antimony is not installed, and has no wheel for Linux on ARM"
        raise InputError(f"{path}: {cause}; give the model as SBML") from None

    antimony.addDirectory(str(path.resolve().parent))
    try:
        if antimony.loadAntimonyString(text.replace("\xa0", " ") + "\n") < 0:
            cause = antimony.getLastError().replace("Error in model string, ", "")
            raise InputError(f"{path}: {' '.join(cause.split())}")
        return antimony.getSBMLString(antimony.getMainModuleName())
    except UnicodeDecodeError as error:  # its message quotes one byte of the character
        cause = " ".join(error.object.decode(errors="replace").split())
        raise InputError(f"{path}: ids and formulas must be ASCII ({cause})") from None
    finally:
        antimony.clearPreviousLoads()
        antimony.clearDirectories()


def _drop_drawings(document: libsbml.SBMLDocument) -> None:
    """If they are faulty. Then whatever is written from this document is valid."""
    if any(map(_is_about_drawing, map(document.getError, range(document.getNumErrors())))):
        spaces = document.getNamespaces()
        declared = [(spaces.getURI(i), spaces.getPrefix(i)) for i in range(spaces.getLength())]
        for uri, prefix in declared:
            if re.search("/(layout|render)/|/bcb/sbml/", uri):
                document.enablePackageInternal(uri, prefix, False)
                document.getNamespaces().remove(prefix)


def _is_about_drawing(error: libsbml.SBMLError) -> bool:
    return error.getPackage() in ("layout", "render") or bool(_DRAWING.search(error.getMessage()))


def _check_packages(document: libsbml.SBMLDocument, path: Path) -> None:
    """A package marked as required changes what the model means."""
    if document.getLevel() < 3:
        return
    plugins = map(document.getPlugin, range(document.getNumPlugins()))
    required = [each.getPackageName() for each in plugins if document.getPkgRequired(each.getURI())]
    required += [
        document.getUnknownPackagePrefix(i)
        for i in range(document.getNumUnknownPackages())
        if document.getPkgRequired(document.getUnknownPackageURI(i))
    ]
    if refused := [name for name in required if name not in _UNDERSTOOD_PACKAGES]:
        raise InputError(*(f"{path}: the SBML package '{x}' is not supported" for x in refused))


def _check_log(document: libsbml.SBMLDocument, path: Path) -> None:
    faults = [
        f"{path}, line {error.getLine()}: {' '.join(error.getMessage().split())}"
        for error in map(document.getError, range(document.getNumErrors()))
        if error.getSeverity() >= libsbml.LIBSBML_SEV_ERROR
        and error.getErrorId() not in _HARMLESS
        and not _is_about_drawing(error)
        and error.getPackage() in ("", "core", *_UNDERSTOOD_PACKAGES)
    ]
    if faults:
        raise InputError(*faults)


def _flatten(document: libsbml.SBMLDocument, path: Path) -> None:
    options = libsbml.ConversionProperties()
    options.addOption("flatten comp", True)
    options.addOption("performValidation", False)
    if document.convert(options) != libsbml.LIBSBML_OPERATION_SUCCESS:
        _check_log(document, path)
        raise InputError(f"{path}: its submodels cannot be flattened")
