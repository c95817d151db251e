# Prometheus rules. The chart installs them as a PrometheusRule.
groups:
  - name: godotz
    rules:
      - alert: GodotzOperatorAbsent
        expr: absent(godotz_operator_sending{to="audit-calls"})
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "No operator leads, so no run starts and sandboxed work pauses."}
      - alert: GodotzObjectStalled
        expr: godotz_objects{state="Stalled"} > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "A {{ $labels.kind }} needs a person: {{ $labels.reason }}. Run: kubectl get godotz -A"}
      - alert: GodotzBudgetLow
        expr: godotz_key_spent_usd / (godotz_key_spent_usd + godotz_key_remaining_usd) > 0.8
        labels: {severity: warning}
        annotations: {summary: "The key {{ $labels.namespace }}/{{ $labels.key }} has spent over 80% of its budget."}
      - alert: GodotzQuotaLow
        expr: godotz_quota_spent_usd / (godotz_quota_usd > 0) >= 0.8
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.namespace }} has spent 80% of its quota. Run: omc spend -n {{ $labels.namespace }}"}
      - alert: GodotzQuotaExhausted
        expr: godotz_quota_exhausted == 1 and godotz_quota_usd > 0
        labels: {severity: critical}
        annotations: {summary: "The quota of {{ $labels.namespace }} refuses calls. Raise it in the SecurityGate, and sign that."}
      - alert: GodotzLedgerUnavailable
        expr: sum(rate(godotz_gateway_refusals_total{code="ledger_unavailable"}[5m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "The gateway has no ledger, so it serves nothing. Run: omc doctor"}
      - alert: GodotzProviderFailing
        expr: >-
          sum by (route) (rate(godotz_gateway_attempts_total{status!="200"}[10m]))
          / sum by (route) (rate(godotz_gateway_attempts_total[10m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Over a quarter of the calls on {{ $labels.route }} fail."}
      - alert: GodotzRouteOvercharged
        expr: godotz_route_overcharged == 1
        labels: {severity: warning}
        annotations: {summary: "A deployment is out of service. Run: kubectl describe modelroute {{ $labels.name }}"}
      - alert: GodotzRunsFailing
        expr: sum by (namespace, swarm) (increase(godotz_operator_runs_ended_total{phase="Failed"}[1h])) > 2
        labels: {severity: warning}
        annotations: {summary: "Runs of {{ $labels.namespace }}/{{ $labels.swarm }} keep failing."}
      - alert: GodotzNotSending
        expr: godotz_operator_sending == 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The operator cannot get on with {{ $labels.to }}. Its log says why."}
      - alert: GodotzNodeUnhealthy
        expr: godotz_node_takes_work{health="Unhealthy"} == 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The node {{ $labels.node }} is unhealthy, and gets no work."}
      - alert: GodotzMutationWaits
        expr: godotz_objects{kind="Mutation", reason="AwaitingApproval"} > 0
        for: 1d
        labels: {severity: info}
        annotations: {summary: "A Mutation in {{ $labels.namespace }} has waited a day for an approval."}
