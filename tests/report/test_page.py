import hashlib
import os
import re
import shutil
import subprocess
from dataclasses import replace
from importlib.resources import files
from xml.etree import ElementTree

import pytest
from finished_runs import write_problem

import toposieve
from toposieve.predicting.ensemble import best_ensemble

EXAMPLES = files("toposieve") / "examples"
SAVE_A_FIGURE = """<script>
HTMLAnchorElement.prototype.click = function () {
  const text = decodeURIComponent(this.href.split(",")[1]);
  const root = new DOMParser().parseFromString(text, "image/svg+xml").documentElement;
  document.body.dataset.saved = `${this.download} ${root instanceof SVGSVGElement}`;
};
document.querySelector("figure button").click();
console.error("control");
</script>"""


def page_of(run):
    return toposieve.write_report(run).read_text(encoding="utf-8")


def sections(page):
    return re.findall(r'<section id="(\w+)"', page)


def test_a_whole_run(run):
    page = page_of(run)
    assert "<h1>The data support loss. Of the others, 1 remains open.</h1>" in page
    assert sections(page) == [
        "support",
        "network",
        "submodels",
        "data",
        "parameters",
        "next",
        "settings",
    ]
    assert "Pressing on a bound: loss." in page
    assert hashlib.sha256((run.parent / "model.xml").read_bytes()).hexdigest() in page
    assert set(re.findall(r'(?:href|src)="([^"#][^"]*)', page)) == {"data:,"}
    assert page.count("<script") == 1 and "=1+1&lt;script&gt;" in page
    drawings = re.findall("<svg.*?</svg>", page, re.S)
    assert len(drawings) == 8
    for drawing in drawings:
        ElementTree.fromstring(drawing)
        assert not re.search(r"\bnan\b", drawing)


def test_in_a_browser(run, tmp_path):
    if not (browser := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    (tmp_path / "page.html").write_text(page_of(run) + SAVE_A_FIGURE, encoding="utf-8")
    flags = ["--headless", "--no-first-run", "--enable-logging=stderr", "--dump-dom"]
    off = ("gpu", "quic", "background-networking", "component-update", "sync")
    flags += [*(f"--disable-{each}" for each in off), f"--user-data-dir={tmp_path / 'profile'}"]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [browser, *flags, (tmp_path / "page.html").as_uri()]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120)
    assert re.findall(r'CONSOLE.*?"(.*?)"', result.stderr) == ["control"]
    assert 'data-saved="Support per hypothesis.svg true"' in result.stdout
    assert '<a href="#network">Network</a>' in result.stdout


def test_a_filter_alone(tmp_path):
    toposieve.load(write_problem(tmp_path)).filter(tmp_path / "run", workers=1)
    page = page_of(tmp_path / "run")
    assert "<h1>Every viable submodel needs loss.</h1>" in page
    assert "a count, not a probability" in page


def test_a_ranking_that_was_cut_short_gives_way_to_the_witnesses(tmp_path):
    problem = toposieve.load(write_problem(tmp_path))
    filtering, ranking = problem.filter(workers=1), problem.rank(by="bic", workers=1)
    assert best_ensemble(filtering, ranking).kind == "best fits"
    assert best_ensemble(filtering, replace(ranking, converged=False)).kind == "witnesses"


def test_nothing_fits(tmp_path):
    toposieve.load(write_problem(tmp_path, shift=2)).filter(tmp_path / "run", workers=1)
    page = page_of(tmp_path / "run")
    assert "<h1>No submodel was found that fits.</h1>" in page
    assert sections(page) == ["data", "settings"]
    with pytest.raises(toposieve.InputError, match="no submodel"):
        toposieve.suggest(tmp_path / "run")


def test_no_time_at_all(tmp_path):
    problem = toposieve.load(write_problem(tmp_path))
    problem.filter(tmp_path / "run", workers=1, time_limit=0)
    toposieve.rank(problem, tmp_path / "run", workers=1, time_limit=0)
    assert "<h1>So far, no submodel" in page_of(tmp_path / "run")


def test_a_screen_alone(tmp_path):
    folder = EXAMPLES / "steady_state"
    models = [folder / "cluster.ant", folder / "crosslinking.ant"]
    toposieve.screen(models, folder / "data_cluster.csv", 0.03, out=tmp_path, same_units=True)
    page = page_of(tmp_path)
    assert "<h1>The steady states reject crosslinking.</h1>" in page
    assert sections(page) == ["screen", "settings"]


def test_a_fit_alone_and_beside_a_filtering(tmp_path):
    problem = toposieve.load(write_problem(tmp_path, shift=0.05))
    found = problem.fit(tmp_path / "run", kept="loss", workers=1)
    page = page_of(tmp_path / "run")
    assert sections(page) == ["fit", "data", "settings"]
    assert "<h1>Independent searches agree" in page and found.paragraphs[1] in page
    assert "not viable" not in page
    assert 'aria-label="Waterfall plot"' in page and 'aria-label="Residuals"' in page
    cells = " ".join(re.findall("<td.*?>(.*?)</td>", page))
    assert "a 3 2.5 18.75" in cells  # each lies 0.05 above the slowest decay, with a noise of 0.02
    assert "loss 0.5 0.5 4 lower a" in cells  # and `leak` is off
    problem.filter(tmp_path / "run", workers=1)
    assert {"fit", "data"} <= set(sections(page_of(tmp_path / "run")))
