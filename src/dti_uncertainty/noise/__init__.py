"""One model of a scan's noise, from one survey of its residuals and its air. Every analysis reads it."""
