"""Figures as SVG that stands alone: no style sheet, script or font file."""
