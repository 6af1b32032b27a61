"""Training a forest.

source → transform → forest ⇄ trees × n
                       ↑
                     tuning
"""

from streamparse import Grouping, Topology

from bolts.forest import ForestBolt
from bolts.transform import TransformBolt
from bolts.trees import TreesBolt
from spouts.source import training_source
from spouts.tuning import TuningSpout
from stormtree.redis.models import TRAINING
from stormtree.storm.topology import CONFIG, JOB_OPTION, LEARNER_OPTION, TASKS, back_edge


class Forest(Topology):
    config = CONFIG | {JOB_OPTION: TRAINING, LEARNER_OPTION: "forest"}

    source = training_source()  # KafkaSpout or FileSpout
    tuning = TuningSpout.spec()
    transform = TransformBolt.spec(inputs={source: Grouping.SHUFFLE})
    forest = ForestBolt.spec(
        inputs={
            transform: Grouping.GLOBAL,
            tuning: Grouping.GLOBAL,
            back_edge("trees"): Grouping.GLOBAL,
        }
    )
    trees = TreesBolt.spec(inputs={forest["requests"]: Grouping.DIRECT}, par=TASKS)
