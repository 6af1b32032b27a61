from stormtree.jobs.training.pht import PHTTraining
from stormtree.storm.driver import TrainerBolt


class PHTBolt(TrainerBolt):
    """Holds the tree, its alternates and the window."""

    training, shard_component = PHTTraining, "parallel"
