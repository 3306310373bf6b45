"""The claims C1 to C3 and the arms: pure functions from analysed cells to findings and tables."""
