"""Valid files as other tools write them, packed or not."""

import gzip
import shutil
import zipfile
from pathlib import Path, PureWindowsPath

import antimony
import libsbml
import pytest

import toposieve
from toposieve.formats.models import open_model
from toposieve.formats.petab_select import _seen_from

pytestmark = pytest.mark.filterwarnings("ignore:::petab.*")
FAULTS = Path(__file__).parent / "faults"
NLLH = -2.730151
_FORMATS = {".xml": "sbml.level-3.version-2", ".yaml": "petab.version-1", ".tsv": "tsv"}


def pack(path, files):
    entries = "".join(
        f'<content location="./in/{each.name}" '
        f'format="http://identifiers.org/combine.specifications/{_FORMATS[each.suffix]}"/>'
        for each in files
    )
    space = "http://identifiers.org/combine.specifications/omex-manifest"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("manifest.xml", f'<omexManifest xmlns="{space}">{entries}</omexManifest>')
        for each in files:
            archive.write(each, f"in/{each.name}")
    return path


@pytest.mark.parametrize("name", ["comma_in_name", "extra_column"])
def test_labels_do_not_change_how_a_table_is_read(name):
    assert toposieve.load(FAULTS / name / "problem.yaml").score().nllh[0] == pytest.approx(NLLH)


def test_a_comma_in_any_label_is_no_decimal_comma(tmp_path):
    shutil.copytree(FAULTS / "extra_column", tmp_path, dirs_exist_ok=True)
    table = tmp_path / "measurements.tsv"
    table.write_text(table.read_text().replace("blot1", "1,5").replace("\t1\t", "\t1.000\t"))
    assert toposieve.load(tmp_path / "problem.yaml").score().nllh[0] == pytest.approx(NLLH)


def test_version_2_takes_no_scale_from_a_column_of_version_1():
    with pytest.raises(
        toposieve.InputError, match="row 2: PEtab 2 has no observableTransformation"
    ):
        toposieve.load(FAULTS / "leftover_column" / "problem.yaml")


def test_faulty_drawings_stop_nothing_and_are_not_passed_on():
    path = FAULTS / "layout" / "model.xml"
    assert toposieve.simulate(path, [1], None, ["x"]) == pytest.approx(2)
    written = libsbml.readSBMLFromString(libsbml.writeSBMLToString(open_model(path).document))
    assert written.getNumErrors(libsbml.LIBSBML_SEV_ERROR) == 0


def test_submodels_that_double_at_each_level_are_refused_unexpanded(tmp_path):
    with pytest.raises(toposieve.InputError, match="submodels; the limit is"):
        open_model(FAULTS / "nested_submodels" / "model.ant")
    antimony.loadAntimonyString("model m0()\nA => ; A\nA = 1\nend\nmodel top()\na: m0()\nend")
    document = libsbml.readSBMLFromString(antimony.getCompSBMLString("top"))
    for level in range(1, 40):
        definition = document.getPlugin("comp").createModelDefinition()
        definition.setId(f"m{level}")
        for name in "ab":
            part = definition.getPlugin("comp").createSubmodel()
            part.setId(name), part.setModelRef(f"m{level - 1}")
    document.getModel().getPlugin("comp").getSubmodel(0).setModelRef("m39")
    libsbml.writeSBMLToFile(document, str(tmp_path / "model.xml"))
    with pytest.raises(toposieve.InputError, match="submodels; the limit is"):
        open_model(tmp_path / "model.xml")


def test_a_problem_may_have_a_compressed_model(tmp_path):
    shutil.copytree(FAULTS / "extra_column", tmp_path, dirs_exist_ok=True)
    model, index = tmp_path / "model.xml", tmp_path / "problem.yaml"
    model.with_suffix(".xml.gz").write_bytes(gzip.compress(model.read_bytes()))
    model.unlink()
    index.write_text(index.read_text().replace("model.xml", "model.xml.gz"))
    assert toposieve.load(index).score().nllh[0] == pytest.approx(NLLH)


def test_an_archive_is_a_model_and_a_problem_that_a_run_keeps(tmp_path):
    archive = pack(tmp_path / "study.omex", sorted((FAULTS / "export_event").iterdir()))
    assert toposieve.simulate(archive, [3], None, ["B"]) == pytest.approx(1.4)
    toposieve.load(archive).filter(tmp_path / "run", workers=1)
    archive.unlink()
    assert toposieve.load(toposieve.export(tmp_path / "run", "")).score().chi2[0] < 7.82


def test_what_cannot_be_unpacked_is_refused(tmp_path):
    models = [
        FAULTS / "layout" / "model.xml",
        shutil.copy(FAULTS / "layout" / "model.xml", tmp_path / "b.xml"),
    ]
    with pytest.raises(toposieve.InputError, match=r"any of model\.xml, b\.xml could be meant"):
        open_model(pack(tmp_path / "two.omex", list(map(Path, models))))
    with pytest.raises(toposieve.InputError, match="lists no PEtab YAML file"):
        toposieve.load(tmp_path / "two.omex")
    (tmp_path / "cut.xml.gz").write_bytes(gzip.compress(b"<sbml/>" * 99)[:20])
    with pytest.raises(toposieve.InputError, match=r"cut\.xml\.gz: it cannot be unpacked"):
        open_model(tmp_path / "cut.xml.gz")


def test_petab_select_loads_a_best_model_with_equal_bounds(tmp_path):
    petab_select = pytest.importorskip("petab_select")
    toposieve.load(FAULTS / "equal_bounds" / "select.yaml").rank(tmp_path, workers=1)
    model = petab_select.Model.from_yaml(tmp_path / "best_model.yaml")
    assert model.estimated_parameters["K"] == 1


def test_a_problem_on_another_windows_drive_keeps_its_whole_path():
    problem = PureWindowsPath(r"D:\study\problem.yaml")
    assert _seen_from(PureWindowsPath(r"C:\runs"), problem) == str(problem)
