"""Training each learner from batches of messages, and committing its checkpoints."""
