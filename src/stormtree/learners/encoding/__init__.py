"""What stands between typed rows and a stream learner, so that neither age nor dirt wears it out.

Each decision depends on the rows so far and their order, and never on the sizes of the batches.
"""
