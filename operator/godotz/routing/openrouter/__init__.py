"""OpenRouter's catalogue, which has the prices, limits and abilities of the `openrouter/` models."""
