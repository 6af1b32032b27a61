"""The earlier names of `local_cluster`, for the benchmarks that still import them."""

from benchmarks.local_cluster import BenchmarkCluster as Rig
from benchmarks.local_cluster import loads, loads_since
from benchmarks.local_cluster import start_cluster as open_rig

__all__ = ["Rig", "loads", "loads_since", "open_rig"]
