"""Models and money: routes, keys, the ledger, and the process that puts them in front of LiteLLM.

Only `proxy` imports litellm, which takes ten seconds and 350 MB.
"""
