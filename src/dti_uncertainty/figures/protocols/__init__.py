"""Figures and readable tables of the ADC bias and the search."""
