"""Fixtures for the criterion-revision claims. The benchmark itself loads on first use."""
