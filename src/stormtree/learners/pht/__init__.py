"""P-HT: a Hoeffding tree for drifting streams, whose counts are sharded by attribute.

`grower` learns a block of rows and asks each `shard` to count it. `hoeffding` then decides which
leaves split. `learner` joins these stages in one process; on Storm, each is a bolt.
"""
