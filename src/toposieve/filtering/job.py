"""The searches of one filter, in turn."""

import logging
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from toposieve.filtering.claims import (
    Ruling,
    fullest_rival,
    next_challenger,
    ruling_on,
    suggested_claims,
)
from toposieve.filtering.mapping.complete import CompleteMap
from toposieve.filtering.mapping.minimal import MinimalSearch
from toposieve.filtering.mapping.survey import Survey
from toposieve.filtering.sieve import Sieve
from toposieve.filtering.topofilter.options import TopoFilterOptions
from toposieve.filtering.topofilter.sample_files import SampleFiles
from toposieve.filtering.topofilter.search import TopoFilter
from toposieve.filtering.verdicts import NOT_TRIED, Verdicts
from toposieve.fitting.findings import Findings, by_class
from toposieve.fitting.global_fits import GlobalFits, RootFits, challenge_demands
from toposieve.fitting.result import KnownFits
from toposieve.fitting.viability import Rule
from toposieve.optimize.multistart import Optima
from toposieve.runs.encoding import digest
from toposieve.runs.run import Run
from toposieve.runs.search import OneRound, Search

DEFAULT_SECONDS = 120  # for a space too large to list
_DESCENT_SHARE = 0.75  # of the time left; the rest is for challenging what the descents suggest
_MOST_TURNS = 8  # of challenges, each of which may overturn verdicts and so suggest new claims
_GUESSES = 4  # for a challenge, from the best rivals and as many from the best of all
_CUT_SHORT = "The time limit cut the search short; the same command carries on from here."


@dataclass
class Decision:
    """The search of the space under one rule."""

    name: str
    rule: Rule
    search: CompleteMap | MinimalSearch | None
    findings: Findings
    challenges: dict[bytes, Optima] = field(default_factory=dict)
    turns: int = 0


class FilterJob:
    """`notes` gathers what the summary has to add about the search."""

    def __init__(
        self, sieve: Sieve, run: Run, settings: dict, seed: int, effort: float, guesses: KnownFits
    ) -> None:
        self._sieve, self._run, self.settings = sieve, run, settings
        self._seed, self._effort, self._key = (
            seed,
            effort,
            [settings, sieve.rejected, guesses.values],
        )
        self.is_finished, self.notes = True, list[str]()
        self.rescaled: Decision | None = None  # if nothing fits
        self._is_cut = False  # so that no further search can be made
        target = -np.inf if sieve.rule.base is None else sieve.rule.limit(np.inf)
        self.roots = RootFits(
            sieve.study,
            sieve.projection,
            guesses.values,
            effort,
            seed,
            target,
            sieve.unit,
            sieve.has_slopes,
        )

    def map(self, later: KnownFits) -> Decision:
        """`later` has the fits that other stages made. `own` is left with those before them."""
        sieve = self._sieve
        self._fit_roots()
        if sieve.classes is None and self._run.limit_by_default(DEFAULT_SECONDS):
            logging.getLogger("toposieve").info(
                "The space is too large to list, so minimal submodels are sought for up to %d s; "
                "--time-limit changes that.",
                DEFAULT_SECONDS,
            )
        decision = self._decide("map", sieve.rule)
        best = decision.findings.best
        if not self._is_cut and (rule := sieve.rescaled_rule(best)):
            self.rescaled = self._decide("rescaled", rule)
            self._challenge(self.rescaled)
            self._take_in(decision, self.rescaled.findings)
        self._challenge(decision)
        self.own = KnownFits.of(decision.findings)
        if len(later):
            self._key = [*self._key, later.values]
            again = OneRound("Checking other fits", [partial(later.confirmed, sieve.projection)])
            # However little time is left, the verdicts must not contradict a fit that the run has.
            self._run.drive("later fits", again, self._key, share=np.inf)
            for each in filter(None, (self.rescaled, decision)):
                self._take_in(each, again.results[0])
                self._challenge(each)
        self._note_descents((self.rescaled or decision).search)
        return decision

    def topofilter(self, options: TopoFilterOptions) -> Decision:
        self._fit_roots()
        sieve, fits, keep = self._sieve, self.roots.findings(), None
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
        findings = visited[np.arange(0)]
        findings.record(by_class(visited, sieve.equivalence, sieve.projection))
        self.own = KnownFits.of(findings)
        return Decision("topofilter", sieve.rule, None, findings)

    def rulings(self, decision: Decision) -> list[Ruling]:
        unchallenged = "the time limit came before it was challenged"
        if decision.search is None:
            unchallenged = "--method topofilter does not search the submodels that would refute it"
        elif not self._is_cut:
            unchallenged = "challenges kept finding better fits"
        verdicts, claims = self._claims(decision)
        limit, unit = decision.rule.limit(verdicts.findings.best), self._sieve.unit
        return [
            ruling_on(each, verdicts, decision.challenges, limit, unit, unchallenged)
            for each in claims
        ]

    def _fit_roots(self) -> None:
        self._drive("root", self.roots, key=[self.roots.settings, self._sieve.cost_identity])

    def _decide(self, name: str, rule: Rule) -> Decision:
        sieve = self._sieve
        survey = Survey(sieve.projection, rule, self.roots.findings(), self._seed)
        self._drive(f"{name}/survey", survey)
        search: CompleteMap | MinimalSearch
        if sieve.classes is None:
            search = MinimalSearch(survey, sieve.equivalence, self._effort)
        else:
            listed = Findings.untried(sieve.classes[0], 0)
            limit = rule.limit(survey.fits.best)
            settled = sieve.proofs(listed.choices, limit) | sieve.rejections(listed)
            is_open = ~np.isin(np.arange(len(listed)), list(settled))
            search = CompleteMap(
                survey, sieve.equivalence, sieve.classes, is_open, self._effort, sieve.batch
            )
        decision = Decision(name, rule, search, search.state.findings)
        self._carry_on(decision)
        return decision

    def _carry_on(self, decision: Decision) -> None:
        assert decision.search
        name, is_descent = f"{decision.name}/{decision.turns}", self._sieve.classes is None
        decision.turns += 1
        self._drive(name, decision.search, share=_DESCENT_SHARE if is_descent else 1)
        decision.findings = decision.search.state.findings

    def _take_in(self, decision: Decision, new: Findings) -> None:
        """Let fits from elsewhere revise the verdicts."""
        assert decision.search
        if decision.search.take_in(by_class(new, self._sieve.equivalence, self._sieve.projection)):
            self._key = [*self._key, new.values]
            self._carry_on(decision)

    def _challenge(self, decision: Decision) -> None:
        """Turn the global optimiser on the submodels that would refute each claim."""
        sieve = self._sieve
        for _ in range(_MOST_TURNS):
            verdicts, claims = self._claims(decision)
            found, due = verdicts.findings, {}
            by_cost = np.argsort(found.cost, kind="stable")[: np.isfinite(found.cost).sum()]
            for claim in claims:
                if (
                    row := next_challenger(claim, verdicts, decision.challenges, sieve.unit)
                ) is not None:
                    rivals = by_cost[claim.is_refuted_by(found.choices[by_cost])]
                    due[row.tobytes()] = (
                        row,
                        found.values[np.r_[rivals[:_GUESSES], by_cost[:_GUESSES]]],
                    )
            if not due or self._is_cut:
                return
            rows, guesses = zip(*due.values(), strict=True)
            demands = challenge_demands(sieve.study, self._effort, decision.rule.limit(found.best))
            search = GlobalFits(
                "Challenging the conclusions",
                sieve.study,
                sieve.projection,
                np.array(rows),
                guesses,
                demands,
                self._seed,
                unit=sieve.unit,
                has_slopes=sieve.has_slopes,
            )
            if self._drive("challenge", search, key=[self._key, rows, guesses, demands.target]):
                # One that reached the limit is not searched out, should the limit fall.
                ended = zip(due, search.optima(), strict=True)
                decision.challenges |= {
                    key: each for key, each in ended if each.best > demands.target
                }
            self._take_in(decision, search.findings())

    def _claims(self, decision: Decision) -> tuple[Verdicts, list]:
        sieve, findings = self._sieve, decision.findings
        verdicts = sieve.verdicts(findings, decision.rule)
        is_whole = isinstance(decision.search, CompleteMap) and NOT_TRIED not in verdicts.status
        claims = suggested_claims(verdicts, is_whole)
        if claims and not isinstance(decision.search, CompleteMap):
            rivals = np.concatenate([fullest_rival(each, sieve.space) for each in claims])
            findings = findings[np.arange(len(findings))]
            findings.include(sieve.equivalence.classify(rivals)[0])
            verdicts = sieve.verdicts(findings, decision.rule)
        return verdicts, claims

    def _note_descents(self, search: CompleteMap | MinimalSearch | None) -> None:
        if isinstance(search, MinimalSearch):
            note = "The space is too large to list, so only paths to minimal submodels were tried."
            self.notes.append(f"{note} {search.outlook}")

    def _drive(self, name: str, search: Search, key: object = None, share: float = 1) -> bool:
        if self._is_cut:
            return False
        if not (has_ended := self._run.drive(name, search, key or self._key, share)):
            self.notes += [_CUT_SHORT] * self.is_finished
            self.is_finished, self._is_cut = False, share == 1
        return has_ended
