"""The hooks that `sparse submit` looks for."""

from stormtree.storm.hooks import pre_submit

__all__ = ["pre_submit"]
