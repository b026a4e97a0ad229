"""A paragraph for a paper's methods, from the run's own settings, and the papers to cite."""

import re
from collections import Counter
from collections.abc import Iterator
from importlib.metadata import version
from typing import NamedTuple

from toposieve.filtering.result import Filtering
from toposieve.fitting.result import Fit
from toposieve.problem.space import ModelSpace
from toposieve.problem.study import Study
from toposieve.profiling.result import Profile
from toposieve.ranking.result import CRITERIA, Ranking
from toposieve.report.contents import Contents
from toposieve.sentences import counted, joined
from toposieve.structure.noise import noise_of

_SCALES = {"lin": "linear", "log": "log", "log10": "log10"}
_PAPERS = {
    "Del Moral et al. 2006": "Sequential Monte Carlo samplers. J R Stat Soc B 68:411.",
    "Egea et al. 2010": "An evolutionary method for complex-process optimization. "
    "Comput Oper Res 37:315.",
    "Harrington et al. 2012": "Parameter-free model discrimination criterion based on "
    "steady-state coplanarity. PNAS 109:15746.",
    "Loos et al. 2018": "Hierarchical optimization for the efficient parametrization of ODE "
    "models. Bioinformatics 34:4266.",
    "Raue et al. 2009": "Structural and practical identifiability analysis of partially observed "
    "dynamical models by exploiting the profile likelihood. Bioinformatics 25:1923.",
    "Rybiński et al. 2020": "TopoFilter: a MATLAB package for mechanistic model identification in "
    "systems biology. BMC Bioinformatics 21:34.",
    "Schmiester et al. 2021": "PEtab: interoperable specification of parameter estimation problems "
    "in systems biology. PLoS Comput Biol 17:e1008646.",
    "Steinebach 2023": "BIT Numerical Mathematics 63:27. It gives the method Rodas5P.",
}


class Methods(NamedTuple):
    text: str
    references: list[str]


def methods(contents: Contents, rivals: int = 0) -> Methods:
    text = " ".join(_sentences(contents, rivals))
    cited = re.findall("|".join(map(re.escape, _PAPERS)), text)
    return Methods(text, [f"{name}. {_PAPERS[name]}" for name in dict.fromkeys(cited)])


def _sentences(contents: Contents, rivals: int) -> Iterator[str]:
    stages, study = contents.stages.values(), contents.study
    releases = dict.fromkeys(x.versions.get("toposieve", version("toposieve")) for x in stages)
    seeds = sorted({str(x.settings["seed"]) for x in stages if "seed" in x.settings})
    chance = f", with random seed{'s' * (len(seeds) > 1)} {joined(seeds)}" if seeds else ""
    yield f"The analysis was made with toposieve {joined(list(releases))}{chance}."
    if screening := contents.screening:
        yield (
            "Models were tested against steady-state data without fitting, by their invariants "
            f"(Harrington et al. 2012), with the test '{screening.test}'."
        )
    if rivals:
        yield f"{rivals} rival models were compared, each equally probable beforehand."
    if study:
        yield from _problem(study, contents.space or ModelSpace(()))
    if contents.fit or contents.filtering or contents.ranking:
        yield "The equations were solved by the Rosenbrock method Rodas5P (Steinebach 2023)."
        if not (contents.filtering and contents.filtering.custom_score):
            yield (
                "Parameters were fitted within their bounds by Levenberg-Marquardt, from starts "
                "bred as in scatter search (Egea et al. 2010); any scales, offsets and noise "
                "levels were optimised hierarchically (Loos et al. 2018)."
            )
    if contents.fit:
        yield _fit(contents.fit)
    if contents.filtering:
        yield from _filter(contents.filtering)
    if contents.explanation:
        yield "Each claim was challenged again with one condition or observable left out at a time."
    if contents.ranking:
        yield _ranking(contents.ranking, contents.space)
    if contents.profile:
        yield _profile(contents.profile)
    if cut := [x.tag for x in stages if not getattr(x, "complete", True)]:
        yield f"A time limit or a budget ended the work of {joined(cut)} before it was complete."


def _problem(study: Study, space: ModelSpace) -> Iterator[str]:
    data, estimated = study.measurements, [each for each in study.parameters if each.estimated]
    states = len({*study.network.species, *study.network.rates})
    parts = [counted(states, "state variable"), counted(len(estimated), "estimated parameter")]
    parts += [counted(len(space.hypotheses), "hypothesis", "hypotheses")] * bool(space.hypotheses)
    yield f"The model, given in PEtab (Schmiester et al. 2021), has {joined(parts)}."
    if data:
        observables, conditions = {x.observable for x in data}, {x.experiment for x in data}
        laws = Counter(
            f"{'censored normal' if x.side else x.distribution} on {_SCALES[x.scale]} scale"
            for x in data
        )
        noise = [f"{law} ({count:,})" if len(laws) > 1 else law for law, count in laws.items()]
        yield (
            f"It was compared with {counted(len(data), 'measurement')} of "
            f"{counted(len(observables), 'observable')} in {counted(len(conditions), 'condition')}."
            f" The noise was taken as {joined(noise)}, and its size was "
            f"{'estimated' if noise_of(study).is_estimated else 'given'}."
        )
    if required := study.requirement_words:
        yield f"Parameter values had to meet these requirements: {'; '.join(required)}."


def _fit(fit: Fit) -> str:
    hits = int(fit.fits["hits"].iloc[0]) if len(fit.fits) else 0
    aim = "posterior density" if "objective" in fit.fits else "likelihood"
    model = f"the submodel with {joined(fit.kept)}" if fit.kept else "the model"
    agreement = f"{hits} of {counted(len(fit.ends), 'independent search', 'independent searches')}"
    end = f"; {agreement} reached the best fit" if fit.converged else ", but did not converge"
    return f"A global search maximised the {aim} of {model}{end}."


def _filter(filtering: Filtering) -> Iterator[str]:
    total = sum(filtering.counts.values())
    is_published = filtering.settings.get("method") == "topofilter"
    way = "by" if is_published else "by a search that extends"
    yield (
        f"The {counted(total, 'submodel')} were explored {way} topological filtering "
        f"(Rybiński et al. 2020). One counted as viable if some parameter values gave "
        f"{filtering.rule}."
    )
    if filtering.error_factor:
        yield f"As none was, all error bars were then multiplied by {filtering.error_factor:.3g}."
    if not is_published and filtering.claims is not None and len(filtering.claims):
        yield "Each claim was challenged by a global search of the submodels that would refute it."


def _ranking(ranking: Ranking, space: ModelSpace | None) -> str:
    by = ranking.settings.get("by", "evidence")
    chances = {each.prior for each in space.hypotheses} if space and not space.subspaces else set()
    text = (
        f"Models were weighted by exp(−{CRITERIA[by]}/2)."
        if by in CRITERIA
        else "Posterior probabilities were estimated by sequential Monte Carlo over structures and "
        "parameters together (Del Moral et al. 2006). A parameter without a prior of its own was "
        "uniform within its bounds, on its own scale."
    )
    if chances:
        odds = f"of {chances.pop():g}" if len(chances) == 1 else "of its own"
        text += f" Each hypothesis had a prior probability {odds}"
        text += ", before the either-or rules were applied." if space and space.groups else "."
    if "wider" in ranking.support:
        text += " The estimate was repeated with bounds half and twice as wide."
    return text + " The estimate did not converge." * (not ranking.converged)


def _profile(profile: Profile) -> str:
    model = f" of the submodel with {joined(profile.kept)}" if profile.kept else ""
    return (
        f"For {counted(len(profile.intervals), 'parameter')}{model}, 95% confidence intervals were "
        "found by profile likelihood (Raue et al. 2009), at 1.92 above the least negative "
        "log-likelihood" + (", priors included." if profile.has_priors else ".")
    )
