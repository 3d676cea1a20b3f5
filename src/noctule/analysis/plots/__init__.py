"""Figures that draw on given axes. Reports, pages and studies share them."""
