"""The live dashboard, its figures for Prometheus, and the report of `evaluate`."""
