"""Recordings, their locks, and the holdout seal."""
