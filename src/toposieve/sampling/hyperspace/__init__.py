"""The sampler of Zamora-Sillero et al. 2011 (BMC Syst Biol 5:142), which TopoFilter uses."""
