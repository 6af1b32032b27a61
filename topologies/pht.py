"""The training topology of the P-HT paper.

    KafkaSpout → TransformBolt → PHTBolt → ParallelBolt × Pnum → CheckSplitBolt
                                  ↑ │ ↑                                │
                 AttAllocateSpout ┘ │ └──────────── splits ────────────┘
                                    └→ the classifier, in Redis

TransformBolt turns text into typed rows. PHTBolt holds the tree, its alternates and the window.
Each ParallelBolt counts the attributes that AttAllocateSpout gave it, and reports its two best.
CheckSplitBolt merges the reports and applies the Hoeffding bound. The paper has it write the
classifier; here PHTBolt does, so that one commit covers the model and its Kafka offsets.
"""

from streamparse import Grouping, Topology

from bolts.check_split import CheckSplitBolt
from bolts.parallel import ParallelBolt
from bolts.pht import PHTBolt
from bolts.transform import TransformBolt
from spouts.att_allocate import AttAllocateSpout
from spouts.source import training_source
from stormtree.redis.models import TRAINING
from stormtree.storm.topology import CONFIG, JOB_OPTION, LEARNER_OPTION, TASKS, back_edge


class PHT(Topology):
    config = CONFIG | {JOB_OPTION: TRAINING, LEARNER_OPTION: "pht"}

    source = training_source()  # KafkaSpout or FileSpout
    att_allocate = AttAllocateSpout.spec()
    transform = TransformBolt.spec(inputs={source: Grouping.SHUFFLE}, par=max(TASKS // 2, 1))
    pht = PHTBolt.spec(
        inputs={
            transform: Grouping.GLOBAL,
            att_allocate: Grouping.GLOBAL,
            back_edge("check_split"): Grouping.GLOBAL,
        }
    )
    parallel = ParallelBolt.spec(inputs={pht["requests"]: Grouping.DIRECT}, par=TASKS)
    check_split = CheckSplitBolt.spec(inputs={parallel: Grouping.GLOBAL})
