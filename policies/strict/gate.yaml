# For a cluster whose pushers are not trusted with money. It has no effect until it is signed.
apiVersion: godotz.ai/v1alpha1
kind: SecurityGate
metadata:
  name: default
spec:
  # With routes signed, nobody can price a model at 0 to get past a quota.
  signedKinds: [ModelRoute, Tool, GitSource, Fleet, FleetNode]
  # Give each team's namespace a quota. Any other namespace can spend nothing.
  defaultQuota: {usd: 0}
  quotas:
    - namespace: default
      budget: {usd: 50, period: 1mo}
  trustedTools: []
  advisories: {denyFrom: LOW, maxAge: 1d}
  # Lets the operator fetch LiteLLM's price list each day.
  # prices: {interval: 1d}
