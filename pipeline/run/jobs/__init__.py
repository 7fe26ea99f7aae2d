"""From a config to finished runs: plans, the cache, reproductions and sweeps."""
