"""What tests, benchmarks and screenshots share. It is not in the wheel."""
