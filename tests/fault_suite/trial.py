"""One model with its two topologies, under a flow of rows."""

import random
import threading
import time
import uuid
from collections import Counter
from contextlib import contextmanager, suppress

import numpy as np
import psutil
import redis

from fault_suite.answers import answered_ids, destination, whole_topic
from fault_suite.flow import Flow, drifting_table
from stormtree.base.errors import StormtreeError
from stormtree.cluster import processes, status
from stormtree.kafka.backlog import present_ends
from stormtree.redis import activity, builds
from stormtree.redis.lifecycle import export_learner
from stormtree.redis.models import SERVING, TRAINING, open_model
from stormtree.storm.nimbus import running_topologies
from stormtree.storm.status import status_of
from support import wait_until

PATIENCE_SECONDS = 120


class Trial:
    """With several partitions, P-HT keeps every row in its window, where they can be counted."""

    def __init__(
        self,
        cluster,
        folder,
        seed,
        rows,
        learner="pht",
        output="kafka",
        partitions=1,
        tasks=4,
        workers=4,
    ):
        self.cluster, self.folder, self.rng = cluster, folder, random.Random(seed)
        self.learner, self.output, self.tasks, self.workers = learner, output, tasks, workers
        self.table, self.file = drifting_table(rows, seed), folder / "rows.csv"
        self.table.to_csv(self.file, index=False)
        self._options = ["--learner", learner]
        self._keeps_rows = partitions > 1 and learner == "pht"
        if self._keeps_rows:
            self._options += [
                f"--set=windowsize={rows}",
                "--set=forgetting=never",
                "--set=memory=1000",
            ]
        name = f"trial{uuid.uuid4().hex[:8]}"
        # With no wait for labels, the rows that are classified teach nothing.
        creation = ["--like", self.file, f"--partitions={partitions}", "--set=labelwait=0"]
        cluster.stormtree("create", name, *creation, *self._options)
        self.model = open_model(name, cluster.environment)
        self.flow = Flow(cluster.kafka, self.model.topics, self.table, seed, partitions)
        self.topologies, self.trainer = (learner, "classify"), f"{learner}/{learner}"

    @contextmanager
    def running(self):
        try:
            for topology in self.topologies:
                self.submit(topology)
            self._start()
            self.recover()
            yield self
        finally:
            self.flow.stop()
            for topology in self.topologies:
                self.kill(topology)

    def _start(self):
        self.flow.start()

    def submit(self, topology):
        options = [
            f"stormtree.model={self.model.name}",
            "stormtree.wait=0",
            f"topology.workers={self.workers}",
            f"stormtree.output={destination(self.output, self.folder)}",
        ]
        self.cluster.sparse(
            "submit", "-n", topology, "-N", f"{topology}-{self.model.name}",
            *self.cluster.options,
            *(f"-o{option}" for option in options), env={"STORMTREE_TASKS": str(self.tasks)},
        )  # fmt: skip

    def kill(self, topology):
        name = f"{topology}-{self.model.name}"
        self.cluster.sparse("kill", "-n", name, "--wait", "0", check=False)
        wait_until(lambda: name not in status()["topologies"], what=f"{name} to end")

    def processes(self):
        """ "TOPOLOGY/COMPONENT" -> its processes, or None unless every task is up."""
        found = {}
        with suppress(StormtreeError, redis.RedisError, psutil.NoSuchProcess, KeyError):
            topologies = running_topologies(self.model.environment, self.model.name)
            loads = activity.read_loads(self.model)
            for topology in topologies:
                for task in topology["tasks"]:
                    process = psutil.Process(loads[topology["id"]][task["task"]]["pid"])
                    if not processes.is_alive(process) or process.status() == psutil.STATUS_STOPPED:
                        return None
                    found.setdefault(f"{topology['topology']}/{task['component']}", []).append(
                        process
                    )
            if {name.partition("/")[0] for name in found} == set(self.topologies):
                return found
        return None

    def all_up(self):
        return self.wait_for(self.processes, "every task to be up")

    def recover(self):
        """Wait until every task is up, and a row sent after that is learned and answered."""
        self.all_up()
        goal, asked = self._next_goal(), self.flow.asked
        self.wait_for(lambda: self._has_reached(goal, asked + 1), "progress")

    def _next_goal(self):
        return "rows_learned", self.flow.sent + 1

    def wait_for(self, condition, what):
        try:
            return wait_until(condition, PATIENCE_SECONDS, 0.5, what)
        except AssertionError as error:
            raise AssertionError(f"{error}; the status is {status_of(self.model)}") from None

    def wait_for_problem(self, words):
        def is_shown():
            state = status_of(self.model)
            errors = [task["last_error"] or "" for task in state["tasks"]]
            return any(words in text for text in errors + state["problems"])

        self.wait_for(is_shown, f"the status to say {words!r}")

    def _has_reached(self, goal, answers):
        with suppress(redis.RedisError):
            (figure, least), served = goal, self.model.record(SERVING).get("totals", {})
            has_learned = self.model.record(TRAINING).get(figure, 0) >= least
            return has_learned and served.get("rows_classified", 0) >= answers
        return False

    def finish(self):
        """Send the rest, and compare with an undisturbed run. Returns how many answers repeat."""
        flow, rows = self.flow, len(self.table)
        flow.allowed = rows
        flow.join(PATIENCE_SECONDS)
        assert flow.sent == rows, "the producer has failed"
        self.wait_for(lambda: self._has_reached(("rows_learned", rows), flow.asked), "the last row")
        time.sleep(2)  # for any row too many
        state = status_of(self.model)
        assert (state["rows_learned"], state["rows_rejected"], state["lag"]) == (
            rows,
            flow.bad_lines,
            0,
        )
        assert len({record.key for record in whole_topic(self.model, "rejected")}) == flow.bad_lines
        assert not state["notices"]
        if self._keeps_rows:
            self._check_window()
        elif flow.partitions == 1:
            undisturbed = self.cluster.stormtree_json("train", self.file, *self._options)
            assert state["fingerprint"] == undisturbed["fingerprint"]
        served, ids = state["classify"], answered_ids(self.output, self.folder, self.model)
        assert (served["rows_classified"], served["rows_scored"]) == (flow.asked, flow.asked)
        assert set(ids) == set(range(flow.asked))
        return len(ids) - flow.asked

    def _check_window(self):
        learner = export_learner(self.model)
        held, codebook = learner.grower.window.view(), learner.codebook
        classes = dict(zip(codebook.classes, np.bincount(held.labels), strict=True))
        assert classes == Counter(self.table["label"])
        noise = held.values[codebook.schema.features.index("noise")]
        np.testing.assert_array_equal(np.sort(noise), np.sort(self.table["noise"]))


class SprintTrial(Trial):
    """The train topic is filled first, and the same tree is then built from it again and again."""

    def _start(self):
        self.flow.send_all_training_rows()
        self.flow.start()
        self._fingerprints = set()
        threading.Thread(target=self._keep_building, daemon=True).start()

    def _keep_building(self):
        ends = present_ends(self.model.environment, self.model.topics_of(TRAINING))
        while self.flow.is_alive():
            with suppress(redis.RedisError):
                record = self.model.record(TRAINING)
                self._fingerprints.add(record.get("fingerprint"))
                if not builds.next_job(self.model, record):
                    builds.submit(self.model, {"source": "the suite", "ends": ends})
            time.sleep(0.5)

    def _next_goal(self):
        return "version", self.model.record(TRAINING).get("version", 0) + 1

    def finish(self):
        repeats, record = super().finish(), self.model.record(TRAINING)
        assert self._fingerprints - {None} == {record["fingerprint"]}
        assert not record.get("failed_builds")
        return repeats


TRIALS = {"pht": Trial, "forest": Trial, "sprint": SprintTrial}
