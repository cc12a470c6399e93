"""Results set beside a phantom's truth."""
