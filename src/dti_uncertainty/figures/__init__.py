"""How results look: figures, overlays and readable tables, for the widgets and the report alike."""
