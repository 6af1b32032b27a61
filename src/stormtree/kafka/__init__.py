"""Kafka's clients, and reading and writing batches of messages."""
