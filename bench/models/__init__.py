"""Benchmarks on real models, which llama.cpp serves on loopback."""
