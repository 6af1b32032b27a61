"""A random forest that replaces its worst trees as the stream goes on."""
