# The papers' own protocols.
defaults: [cpu, _self_]
name: paper
skip: []
grid: 201
