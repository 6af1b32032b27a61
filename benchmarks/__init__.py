"""Commands that measure stormtree beside its peers."""
