"""What is worked out from the counts. Each estimator is a file or a folder."""
