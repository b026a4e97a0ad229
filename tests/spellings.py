"""Ways to head a column. The ordinary ones must be read; the odd ones may be refused."""

# With the factor that turns nM, or minutes, into the unit that is named.
UNITS = [("{}", 1), ("{} (nM)", 1), ("{} [nmol/L]", 1), ("{} (µM)", 1e-3), ("{} (pM)", 1e3)]
ODD_UNITS = [
    ("{}_uM", 1e-3), ("{} / nM", 1), ("{} in μM", 1e-3), ("{}, pM", 1e3), ("{} (1e-6 M)", 1e-3),
    ("{} (nanomolar)", 1), ("{} (pmol/mL)", 1), ("{} (mol/m³)", 1e-6), ("{} (NM)", 1),
    ("{} (µmol l-1)", 1e-3), ("{} (x1000)", 1e-3), ("{} (10^-6 M)", 1e-3), ("{} (nM x 10)", 10),
    ("{} (mikromolar)", 1e-3), ("{} {{uM}}", 1e-3),
]  # fmt: skip
TIMES = [("time", 1), ("Time (min)", 1), ("t", 1), ("time_h", 1 / 60), ("Time [s]", 60)]
ODD_TIMES = [
    ("hours", 1 / 60), ("TIME (SEC)", 60), ("# Time", 1), ("t/h", 1 / 60), ("Zeit", 1),
    ("time in days", 1 / 1440), ("Time (hrs.)", 1 / 60), ("time (ks)", 0.06), ("time (m)", 1),
]  # fmt: skip
# With whether the deviation is in percent of the value.
DEVIATIONS = [
    ("{}_sd", False), ("{} SD", False), ("SD {}", False), ("{} (s.e.m.)", False),
    ("{} [SD]", False), ("{} (± SD)", False), ("{} CV (%)", True), ("{} SD (%)", True),
]  # fmt: skip
ODD_DEVIATIONS = [
    ("sd({})", False), ("{}.stdev", False), ("{} (std. dev.)", False), ("{} +/-", False),
    ("{} (%CV)", True), ("{} RSD %", True), ("{} (CV)", True), ("{} (σ)", False),
    ("{} (uncertainty)", False), ("{} ±", False), ("Δ{}", False), ("{} (rel. error)", True),
    ("{} error (relative)", True), ("{} SD (% of mean)", True), ("{} (SD, %)", True),
]  # fmt: skip


def drawn(rng, ordinary, odd, is_odd):
    options = odd if is_odd and rng.random() < 0.3 else ordinary
    return options[rng.integers(len(options))]


def rounded(value):
    return float(f"{value:.12g}")
