"""ADC bias from the posterior of the tensor (Blackledge, Thrussell and Yu, ISMRM 2024, 5070)."""
