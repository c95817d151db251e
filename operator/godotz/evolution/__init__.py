"""Mutations: what a patch changes, whether it is better, and the promotions that lie over their targets."""
