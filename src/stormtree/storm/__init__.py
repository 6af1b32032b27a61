"""What spouts, bolts and topologies need of Storm, with every streamparse workaround."""
