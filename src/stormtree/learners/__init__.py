"""The three learners, the contract that they meet, and the driver that runs them in one process."""
