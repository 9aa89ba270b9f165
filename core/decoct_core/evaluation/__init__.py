"""Scoring a saved set: students, attacks and curvature."""
