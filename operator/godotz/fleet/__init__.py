"""Machines: Nix deployments over ssh that roll back by themselves, their tailnet, and Komodo."""
