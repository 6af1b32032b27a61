"""What the learners share: the flat tree, split search, drift test, predictor and scores."""
