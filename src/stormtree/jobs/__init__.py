"""What runs on a stream: training, serving, feeding and status. Nothing here knows Storm."""
