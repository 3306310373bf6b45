"""Model files in the GGUF format: finding, converting and reading them."""
