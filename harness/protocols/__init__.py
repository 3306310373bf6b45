"""The conversations held with a model, and the runner that records them."""
