"""Small PEtab problems, written out from text. In tables, `|` separates the cells."""

import yaml

DECAY = """
compartment cell = 1; species A in cell = 2, B in cell = 0
convert: A -> B; k * dose * A
k = 0.5; dose = 1
"""
_DEFAULTS = {
    1: {
        "parameter": """parameterId|parameterScale|lowerBound|upperBound|nominalValue|estimate
            k|log10|0.01|10|0.3|1""",
        "condition": "conditionId\nc",
        "measurement": "observableId|simulationConditionId|time|measurement\ny|c|1|1.5",
    },
    2: {
        "parameter": "parameterId|lowerBound|upperBound|nominalValue|estimate\nk|0.01|10|0.3|true",
        "measurement": "observableId|experimentId|time|measurement\ny||1|1.5",
    },
}


def write_tsv(path, text):
    lines = (line.strip().replace("|", "\t") for line in text.strip().splitlines())
    path.write_text("\n".join(lines) + "\n")
    return path


def write_problem(folder, version=1, model=DECAY, hypotheses=None, **tables):
    """The path of the YAML file. A table is its text, a list of texts, or None to leave it out."""
    (folder / "model.ant").write_text(model)
    observable = "observableId|observableFormula|noiseFormula\ny|A|0.1"
    files = {}
    for kind, texts in {"observable": observable, **_DEFAULTS[version], **tables}.items():
        texts = [texts] if isinstance(texts, str) else texts or []
        files[f"{kind}_files"] = [
            write_tsv(folder / f"{kind}s{number or ''}.tsv", text).name
            for number, text in enumerate(texts)
        ]
    if version == 1:
        index = {"parameter_file": files.pop("parameter_files")}
        index["problems"] = [{"sbml_files": ["model.ant"], **files}]
    else:
        index = {"model_files": {"m": {"location": "model.ant", "language": "sbml"}}, **files}
    if hypotheses:
        write_tsv(folder / "hypotheses.tsv", hypotheses)
    (folder / "problem.yaml").write_text(yaml.safe_dump({"format_version": version, **index}))
    return folder / "problem.yaml"
