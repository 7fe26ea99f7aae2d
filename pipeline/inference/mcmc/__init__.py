"""Samplers of finite networks."""
