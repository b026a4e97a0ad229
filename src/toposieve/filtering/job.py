"""The searches of one filter, in turn."""

import logging
from dataclasses import replace

import numpy as np

from toposieve.filtering.mapping.complete import CompleteMap
from toposieve.filtering.mapping.minimal import MinimalSearch
from toposieve.filtering.mapping.survey import Survey
from toposieve.filtering.sieve import Sieve
from toposieve.filtering.topofilter.options import TopoFilterOptions
from toposieve.filtering.topofilter.sample_files import SampleFiles
from toposieve.filtering.topofilter.search import TopoFilter
from toposieve.fitting.findings import Findings, by_class
from toposieve.fitting.global_fits import GlobalFits, demands_of, nominal_guess, roots_of
from toposieve.runs.encoding import digest
from toposieve.runs.run import Run
from toposieve.runs.search import Search

DEFAULT_SECONDS = 120  # for a space too large to list
_CUT_SHORT = "The time limit cut the search short; the same command carries on from here."


class FilterJob:
    """`notes` gathers what the summary has to add about the search."""

    def __init__(self, sieve: Sieve, run: Run, settings: dict, seed: int) -> None:
        self._sieve, self._run, self.settings, self._seed = sieve, run, settings, seed
        self._key = [settings, sieve.rejected]
        self.is_finished, self.notes = True, list[str]()

    def map(self, effort: float) -> Findings:
        sieve, run = self._sieve, self._run
        if sieve.classes is None and run.limit_by_default(DEFAULT_SECONDS):
            logging.getLogger("toposieve").info(
                "The space is too large to list, so minimal submodels are sought for up to %d s; "
                "--time-limit changes that.",
                DEFAULT_SECONDS,
            )
        survey = Survey(sieve.projection, sieve.rule, self._root_fits(), self._seed)
        self._drive("survey", survey)
        if sieve.classes is None:
            return self._minimal(survey, effort)
        listed = Findings.untried(sieve.classes[0], 0)
        limit = sieve.rule.limit(survey.fits.best)
        settled = sieve.proofs(listed.choices, limit) | sieve.rejections(listed)
        is_open = ~np.isin(np.arange(len(listed)), list(settled))
        search = CompleteMap(survey, sieve.equivalence, sieve.classes, is_open, effort, sieve.batch)
        self._drive("map", search)
        return search.state.findings

    def topofilter(self, options: TopoFilterOptions) -> Findings:
        sieve, fits, keep = self._sieve, self._root_fits(), None
        if options.save_samples and self._run.store.folder:
            folder = self._run.store.folder / "samples" / digest(self._key)
            keep = SampleFiles(folder, sieve.space, sieve.study.parameters)
            self.notes.append(f"The viable samples are in {folder}.")
        limit = sieve.rule.limit(fits.best)
        search = TopoFilter(
            sieve.projection, limit, fits, options, self._seed, keep, sieve.equivalence
        )
        self._drive("topofilter", search)
        visited = search.state.findings
        self.notes.append(
            f"Topological filtering itself reached {int((visited.cost <= limit).sum()):,} viable "
            "submodels. It tries only reductions of viable ones, so others may be viable too."
        )
        findings = visited.take(np.arange(0))
        findings.record(by_class(visited, sieve.equivalence, sieve.projection))
        return findings

    def _minimal(self, survey: Survey, effort: float) -> Findings:
        search = MinimalSearch(survey, self._sieve.equivalence, effort)
        self._drive("minimal", search)
        note = "The space is too large to list, so only paths to minimal submodels were tried."
        if search.is_exhausted:
            self.notes.append(f"{note} Further descents found no new ones.")
        else:
            self.notes.append(f"{note} With more time, the same command finds more.")
        if unchecked := search.unchecked():
            self.notes.append(f"{unchecked} of those given as minimal may yet be reduced.")
        return search.state.findings

    def _root_fits(self) -> Findings:
        sieve = self._sieve
        rule, roots, demands = sieve.rule, roots_of(sieve.space), demands_of(sieve.study, 1)
        if rule.base is not None:
            demands = replace(demands, target=rule.limit(np.inf))
        guesses = [nominal_guess(sieve.study, sieve.projection)] * len(roots)
        search = GlobalFits(
            "Fitting the root model",
            sieve.study,
            sieve.projection,
            roots,
            guesses,
            demands,
            self._seed,
        )
        self._drive("root", search)
        return search.findings()

    def _drive(self, name: str, search: Search) -> None:
        if self.is_finished and not self._run.drive(name, search, self._key):
            self.is_finished = False
            self.notes.append(_CUT_SHORT)
