"""Building exact trees, job after job.

jobs → sprint ⇒ lists × n
       ↑___________|
"""

from streamparse import Grouping, Topology

from bolts.attribute_list import AttributeListBolt
from bolts.sprint import SprintBolt
from spouts.job import JobSpout
from stormtree.redis.models import TRAINING
from stormtree.storm.topology import CONFIG, JOB_OPTION, LEARNER_OPTION, TASKS, back_edge


class Sprint(Topology):
    config = CONFIG | {JOB_OPTION: TRAINING, LEARNER_OPTION: "sprint"}

    jobs = JobSpout.spec()
    sprint = SprintBolt.spec(inputs={jobs: Grouping.GLOBAL, back_edge("lists"): Grouping.GLOBAL})
    lists = AttributeListBolt.spec(inputs={sprint["requests"]: Grouping.DIRECT}, par=TASKS)
