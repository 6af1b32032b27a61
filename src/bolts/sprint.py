from stormtree.jobs.training.sprint import SprintBuild
from stormtree.storm.driver import TrainerBolt


class SprintBolt(TrainerBolt):
    """Shares out the columns, picks each level's splits, and publishes the tree."""

    training, shard_component = SprintBuild, "lists"
