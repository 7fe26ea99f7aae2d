"""Approximations of the posterior that the samplers draw from: the same network, weights and prior."""
