"""Models in Redis: their keys, the commit, checkpoints, versions and live settings."""
