"""Scoring a saved set: students, attacks, curvature and ranking."""
