"""Serving.

    source → classify × n → evaluate → output
                    |_____________________↑

The source reads rows and their late labels. Answers go straight to the output, so that they never
wait for the join to be saved. Joined rows leave by the training topic.
"""

from streamparse import Grouping, Topology

from bolts.classify import ClassifyBolt
from bolts.evaluate import EvaluateBolt
from bolts.output import OutputBolt
from spouts.serving import ServingSpout
from stormtree.redis.models import SERVING
from stormtree.storm.topology import CONFIG, JOB_OPTION, TASKS


class Classify(Topology):
    # With no loop to wait on, its bolts can poll less often.
    config = CONFIG | {JOB_OPTION: SERVING, "topology.bolt.wait.park.microsec": 4000}

    source = ServingSpout.spec()
    classify = ClassifyBolt.spec(inputs={source: Grouping.SHUFFLE}, par=TASKS)
    evaluate = EvaluateBolt.spec(inputs={classify["outcomes"]: Grouping.GLOBAL})
    output = OutputBolt.spec(
        inputs={classify["answers"]: Grouping.GLOBAL, evaluate: Grouping.GLOBAL}
    )
