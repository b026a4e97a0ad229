"""PEtab versions 1 and 2, each read as it is written: converting one changes its meaning."""
