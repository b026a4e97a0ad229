"""The files of IQM Tools (formerly SBTOOLBOX2), and TopoFilter's parameter table."""
