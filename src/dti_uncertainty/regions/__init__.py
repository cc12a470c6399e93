"""The values of whole regions. Averaging shrinks noise but not its bias, so that bias is measured and taken out."""
