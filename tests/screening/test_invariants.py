import numpy as np
import pandas as pd
import pytest
import sympy as sp
from steady_models import (
    EXAMPLES,
    SUPPORTS,
    derived,
    mapk_cascade,
    random_network,
    random_order_phosphorylation,
    relative_residuals,
    saved,
    simulated,
)

import toposieve


def assert_hold(path, observed, invariants, seed=0, **given):
    parameters, states = simulated(path, observed, 12, np.random.default_rng(seed), **given)
    assert len(states) >= 6 and invariants
    for each in invariants:
        assert relative_residuals(each, parameters, states).max() < 1e-6


def monomials(path, observe, **options):
    return [
        set(cell.split(";")) for cell in toposieve.invariants(path, observe, **options).monomials
    ]


@pytest.mark.parametrize("model", SUPPORTS)
def test_the_papers_orders_give_singulars_monomials(model):
    known = SUPPORTS[model]
    found = derived(EXAMPLES / f"{model}.ant", known["observables"], pooled=False).invariants
    tables = [pd.DataFrame(each.exponents, columns=each.observables) for each in found]
    full = [each.reindex(columns=known["observables"], fill_value=0) for each in tables]
    assert [each.to_numpy().tolist() for each in full] == known["exponents"]


@pytest.mark.parametrize("model", SUPPORTS)
def test_coefficients_vanish_on_simulated_steady_states(model):
    path, observed = EXAMPLES / f"{model}.ant", SUPPORTS[model]["observables"]
    assert_hold(path, observed, derived(path, observed).invariants)


@pytest.mark.parametrize("network", [random_order_phosphorylation(3), mapk_cascade()])
def test_larger_networks_have_invariants(tmp_path, network):
    path, observed = saved(tmp_path, network[0]), network[1]
    assert_hold(path, observed, derived(path, observed, seconds=1).invariants)


def test_invariants_of_random_networks_hold(tmp_path):
    checked = 0
    for seed in range(12):
        rng = np.random.default_rng(seed)
        text, observed = random_network(rng)
        path = saved(tmp_path, text, f"model{seed}")
        parameters, states = simulated(path, observed, 10, rng)
        states = states[(states > 1e-7).all(axis=1)]
        for each in derived(path, observed, seconds=0.5).invariants if len(states) else ():
            assert relative_residuals(each, parameters, states).max() < 1e-5, text
            checked += 1
    assert checked > 10


def test_a_spent_budget_leaves_low_degree_invariants(tmp_path):
    text, observed = random_order_phosphorylation(3)
    found = derived(saved(tmp_path, text), observed, seconds=0.3)
    assert not found.is_complete
    assert {each.exponents.sum(axis=1).max() for each in found.invariants} == {2}


def test_crosslinking_matches_the_closed_form():
    found = toposieve.invariants(EXAMPLES / "crosslinking.ant", "Ligand, receptor, signal")
    kf, kr, ligand, receptor, signal = sp.symbols("kf kr ligand receptor signal")
    binding = kf * (3 * ligand - signal) * (receptor - signal) - kr * signal
    assert sp.expand(found.expression.item() - binding) == 0
    assert found.invariant.item().startswith("3*kf*ligand*receptor - 3*kf*ligand*signal")
    assert r"{\mathit{signal}}^{2}" in found.latex.item()


def test_lumped_constants_are_defined_and_written_out():
    path, observed = EXAMPLES / "DD.ant", SUPPORTS["DD"]["observables"]
    row = toposieve.invariants(path, observed).iloc[1]
    assert "a00' = a00/(b00 + c0001 + c0010)" in row["where"].split(";")
    parameters, states = simulated(path, observed, 1, np.random.default_rng(0))
    terms = [
        float(each.subs(parameters | states.iloc[0].to_dict())) for each in row.expression.args
    ]
    assert abs(sum(terms)) < 1e-8 * max(terms)


def test_the_order_may_be_chosen():
    order = SUPPORTS["DD"]["order"]
    found = monomials(EXAMPLES / "DD.ant", "s11,s10,s01,s00", order=order)
    assert found[1] == {"s00*s11", "s01*s10", "s01*s11", "s10^2", "s10*s11"}
    with pytest.raises(toposieve.InputError, match="lacks s11"):
        monomials(EXAMPLES / "DD.ant", "s10,s11", order="s10")


def test_saturating_rates_with_hidden_enzymes(tmp_path):
    kinase, phosphatase = "E/(1 + a/K1 + b/K2)", "F/(1 + b/K3 + c/K4)"
    path = saved(
        tmp_path,
        f"species E, F | a -> b; v1*a*{kinase} | b -> c; v2*b*{kinase} | "
        f"c -> b; v3*c*{phosphatase} | b -> a; v4*b*{phosphatase}",
    )
    assert monomials(path, "a,b,c") == [{"a*c", "b^2"}]


def test_a_population_that_can_die_out_is_not_divided_out(tmp_path):
    chemostat = "-> s; q*u | s -> ; d*s | s + x -> 2 x; g*s*x | x -> ; m*x | species $u"
    path = saved(tmp_path, chemostat)
    assert monomials(path, "s") == []  # g·s = m fails after washout
    alive = derived(path, "s x")
    assert alive.needed == ("x",) and alive.invariants[0].exponents.tolist() == [[1], [0]]


def test_an_enzyme_with_a_conserved_total_is_divided_out(tmp_path):
    text = "a -> b; k1*a*E | b -> a; k2*b*E | E -> I; k3*E - k4*I"
    assert monomials(saved(tmp_path, text), "a,b") == [{"a", "b"}]
    assert monomials(saved(tmp_path, text + " | I -> ; k5*I"), "a,b") == []


def test_an_invariant_that_can_vanish_is_left_out(tmp_path):
    found = derived(saved(tmp_path, "species y | x -> ; (k1 - k2)*(x - y)"), "x y")
    assert found.could_vanish and not found.invariants


def test_a_product_that_piles_up_constrains_nothing(tmp_path):
    text = "-> a; k0*u | a -> waste; k1*a | species $u"
    assert monomials(saved(tmp_path, text), "a,u") == [{"a", "u"}]


def test_a_total_written_as_a_parameter_may_differ_between_rows(tmp_path):
    path = saved(tmp_path, "-> p; k1*(total - p) | p -> ; k2*p")
    assert monomials(path, "p") == []
    assert monomials(path, "p", totals="") == [{"p", "1"}]
    assert monomials(path, "p,total") == [{"p", "total"}]


def test_a_hidden_integrator_may_be_negative(tmp_path):
    path = saved(tmp_path, "z' = k1*y - k2 | y' = -z - k3*y | z = 0 | y = 1")
    assert monomials(path, "y") == [{"y", "1"}]


def test_a_negative_parameter_gives_no_sign(tmp_path):
    (found,) = derived(
        saved(tmp_path, "species u | -> x; k0 + k1*u - k2*x | k1 = -1"), "u x"
    ).invariants
    assert len(found.sign_rays) == 4


def test_a_third_cancels_exactly(tmp_path):
    text = "3 a -> b; k1*a/3 | b -> 3 a; k2*b | total := a + 3*b"
    path = saved(tmp_path, text)
    assert_hold(path, ["a", "total"], derived(path, "a total").invariants)


def test_a_rate_that_is_not_rational_is_named_and_forgotten(tmp_path, caplog):
    text = "species u | -> a; k*u^n/(1 + u^n) | a -> b; k1*a | b -> ; k2*b"
    assert monomials(saved(tmp_path, text), "u,a,b") == [{"a", "b"}]
    assert "a power of u, n is not rational" in caplog.text


def test_an_infinite_off_value_takes_the_limit(tmp_path):
    path = saved(tmp_path, "species u | -> x; k*K/(K + u) | x -> ; d*x")
    assert derived(path, "u x").invariants[0].observables == ("u", "x")
    assert derived(path, "u x", fixed={"K": np.inf}).invariants[0].observables == ("x",)


def test_a_growing_compartment_is_refused(tmp_path):
    text = "compartment V = 1 | V' = g*V | species x in V | -> x; k*V"
    with pytest.raises(toposieve.InputError, match="compartment that changes"):
        monomials(saved(tmp_path, text), "x")
