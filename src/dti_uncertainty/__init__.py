"""Error bars for diffusion tensor MRI."""
