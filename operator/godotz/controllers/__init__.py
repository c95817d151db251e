"""The operator. A kind's file says how it converges; retries, status, events and finalizers are `loop`'s."""
