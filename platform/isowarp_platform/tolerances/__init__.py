"""Versioned tolerance profiles, against which verdicts are proposed."""
