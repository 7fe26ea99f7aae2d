"""Architectures, their priors, and likelihoods."""
