"""The values of whole regions."""
