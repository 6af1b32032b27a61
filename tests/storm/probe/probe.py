from probe_components import Echo, Hub, Source
from streamparse import Grouping, Topology

from stormtree.storm.topology import CONFIG, TASKS, back_edge


class Probe(Topology):
    config = CONFIG

    source = Source.spec()
    hub = Hub.spec(inputs={source: Grouping.GLOBAL, back_edge("echo", "back"): Grouping.GLOBAL})
    echo = Echo.spec(inputs={hub["out"]: Grouping.DIRECT}, par=TASKS)
