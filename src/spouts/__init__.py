"""The spouts, which read Kafka, files, build jobs and live settings."""
