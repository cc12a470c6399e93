"""What all figures share: style, ticks, sides and export."""
