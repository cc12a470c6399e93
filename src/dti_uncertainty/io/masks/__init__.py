"""Masks and their names, from files and from layers."""
