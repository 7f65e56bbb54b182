"""Readers of models, Q-tables and policies, from files and from Gymnasium."""
