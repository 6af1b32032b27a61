import pytest
import redis

from support import mixed_table, stormtree_json, wait_until


class Watched:
    """A model on the cluster."""

    def __init__(self, cluster, folder, name):
        self.cluster, self.name, self.folder = cluster, name, folder

    def status(self):
        from stormtree.redis.models import open_model
        from stormtree.storm.status import status_of

        return status_of(open_model(self.name, self.cluster.environment))

    def wait_for(self, condition, timeout=150):
        seen = []

        def check():
            seen[:] = [self.status()]
            return condition(seen[0])

        try:
            wait_until(check, timeout, interval=1)  # Each look opens three connections.
        except AssertionError as error:
            raise AssertionError(f"{error}; the status is {seen[0]}") from None
        return seen[0]

    def learned(self, rows):
        status = self.wait_for(lambda status: status["rows_learned"] >= rows)
        assert status["rows_learned"] == rows
        return status


class Model(Watched):
    """A new model, and the rows that it is to learn."""

    def __init__(self, cluster, folder, name, rows, *options):
        super().__init__(cluster, folder, name)
        self.X, self.y = mixed_table(rows, drift_at=rows // 2)
        self.X["extra"], self.X["flag"] = self.X["noise"].round(1), self.X["amount"].round()
        self.table = self.X.assign(label=self.y)
        self.records = self.table.to_dict("records")
        self.file = self.write(slice(None))
        self.redis = redis.Redis.from_url(cluster.redis)
        self.created = cluster.stormtree("create", name, "--like", self.file, *options).stdout

    def write(self, rows):
        path = self.folder / f"{self.name}-{rows.start}-{rows.stop}.csv"
        self.table[rows].to_csv(path, index=False)
        return path

    def feed(self, start, stop, *options):
        self.cluster.stormtree("feed", self.name, self.write(slice(start, stop)), *options)

    def local_fingerprint(self, rows, *options):
        return stormtree_json("train", self.write(slice(0, rows)), *options)["fingerprint"]


@pytest.fixture
def new_model(cluster, tmp_path):
    yield lambda *arguments: Model(cluster, tmp_path, *arguments)
    redis.Redis.from_url(cluster.redis).delete("windowsize", "Pnum")


@pytest.fixture
def imported_model(cluster, tmp_path):
    def imported(name, estimator):
        estimator.save(tmp_path / "imported.model")
        cluster.stormtree("models", "import", name, tmp_path / "imported.model")
        return Watched(cluster, tmp_path, name)

    return imported
