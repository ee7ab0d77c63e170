"""Runs the probe through an installed agent's own shell tool, with a stand-in for its model.

`prefix` starts `relay`, a program that behaves as any exec prefix does. Each agent's module holds
its row: how it is started on a copy of its settings, and its wire format.
"""
