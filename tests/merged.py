"""The order of a backlog on several partitions, written as plainly as it can be."""

import heapq


def merged_one_by_one(messages):
    """Each message starts with its partition and its timestamp."""
    partitions = sorted({message[0] for message in messages})
    logs = [[message for message in messages if message[0] == number] for number in partitions]
    return list(heapq.merge(*logs, key=lambda message: (message[1], message[0])))
