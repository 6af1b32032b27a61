"""SPRINT: an exact batch tree, grown level by level from presorted attribute lists."""
