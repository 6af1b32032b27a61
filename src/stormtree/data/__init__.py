"""Turns files, messages and Python tables into typed rows, with their schema and codes."""
