"""From a modeller's own files to a PEtab problem: what has to be assumed on the way."""
