"""P-HT: a Hoeffding tree for drifting streams, whose counts are sharded by attribute."""
