"""Architectures, and the sources that hand networks to a method."""
