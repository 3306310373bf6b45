"""What every model behind an HTTP server shares: transport, retries, discovery and checks on replies."""
