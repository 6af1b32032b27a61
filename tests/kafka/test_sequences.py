from contextlib import closing

import numpy as np
from kafka import TopicPartition, errors
from kafka.protocol.producer import ProduceRequest

from stormtree.data.message_columns import Messages
from stormtree.kafka import clients
from stormtree.kafka.brokers import Brokers
from stormtree.kafka.writing import TopicWriter


def test_a_batch_whose_acknowledgement_is_lost_is_stored_once(cluster, monkeypatch):
    clients.create_topics(cluster.environment, ["once"], 1)
    send, losses = Brokers.send, [errors.KafkaConnectionError()] * 2

    def lossy(brokers, request, broker, deliver):
        is_lost = isinstance(request, ProduceRequest) and losses
        send(brokers, request, broker, (lambda _: deliver(losses.pop())) if is_lost else deliver)

    monkeypatch.setattr(Brokers, "send", lossy)
    with closing(TopicWriter(cluster.environment, "once")) as writer:
        for skipped in (0, 0, 99):  # The last stands for a broker that has lost track.
            writer.write(Messages.of([b"a", b"b"]), "once", np.zeros(2, int))
            writer._sequences.written[0] += skipped
        writer.write(Messages.of([b"c"]), "once", np.zeros(1, int))
    with closing(clients.consumer(cluster.environment)) as consumer:
        assert list(consumer.end_offsets([TopicPartition("once", 0)]).values()) == [7]
    assert not losses
