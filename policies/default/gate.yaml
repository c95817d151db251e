# The cluster's policy. It has no effect until it is signed: omc sign FILE --key KEY
apiVersion: godotz.ai/v1alpha1
kind: SecurityGate
metadata:
  name: default
spec:
  # Only these Tools may run. `omc tool inspect` prints an entry.
  trustedTools: []
  advisories: {denyFrom: HIGH, maxAge: 7d}
  # A ceiling for the whole namespace, whatever keys it gives itself.
  quotas:
    - namespace: default
      budget: {usd: 100, period: 1mo}
  # Lets the operator fetch LiteLLM's price list each day.
  # prices: {interval: 1d}
