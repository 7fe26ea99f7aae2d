"""MLflow's store, and logging to it."""
