"""A random forest that replaces its worst trees after each period of the stream.

`forest` is the core. It learns rows through `updating`, and replaces trees through `renewal` and
`growing`. `learner` runs it in one process, and `shard` is the part that Storm runs in parallel.
"""
