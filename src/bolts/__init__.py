"""The bolts of the four topologies, one in each file. Their logic is in the library."""
