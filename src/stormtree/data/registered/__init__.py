"""Messages in a Schema Registry's framing. Each means what the same row means in plain JSON."""
