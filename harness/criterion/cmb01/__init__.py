"""CMB-0.1: twelve cases, four arms, five conditions."""
