from stormtree.jobs.training.forest import ForestTraining
from stormtree.storm.driver import TrainerBolt


class ForestBolt(TrainerBolt):
    """Counts the votes, and holds the leaves, the trees' errors and the stored rows."""

    training, shard_component = ForestTraining, "trees"
