"""How differently two protocols would read the ADC: the verdict for each label, and the search."""
