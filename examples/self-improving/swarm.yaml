# A poor prompt, and the benchmark that a better one must pass. docs/mutations.md walks through it.
apiVersion: godotz.ai/v1alpha1
kind: Swarm
metadata: {name: capitals}
spec:
  agents:
    - id: teacher
      prompt: Help the user.
  evaluation:
    budget: {usd: 1}
    cases:
      - {input: {country: France}, expect: {contains: Paris}}
      - {input: {country: Japan}, expect: {contains: Tokyo}}
      - {input: {country: Italy}, expect: {contains: Rome}}
      - {input: {country: Egypt}, expect: {contains: Cairo}}
      - {input: {country: Spain}, expect: {contains: Madrid}}
      - {input: {country: Russia}, expect: {contains: Moscow}}
      - {input: {country: Greece}, expect: {contains: Athens}}
      - {input: {country: China}, expect: {contains: Beijing}}
      # No proposer sees these, and they decide.
      - {input: {country: Germany}, expect: {contains: Berlin}, heldOut: true}
      - {input: {country: Portugal}, expect: {contains: Lisbon}, heldOut: true}
      - {input: {country: Peru}, expect: {contains: Lima}, heldOut: true}
      - {input: {country: Norway}, expect: {contains: Oslo}, heldOut: true}
      - {input: {country: Thailand}, expect: {contains: Bangkok}, heldOut: true}
      - {input: {country: Ireland}, expect: {contains: Dublin}, heldOut: true}
      - {input: {country: Cuba}, expect: {contains: Havana}, heldOut: true}
      - {input: {country: Austria}, expect: {contains: Vienna}, heldOut: true}
      - {input: {country: Poland}, expect: {contains: Warsaw}, heldOut: true}
      - {input: {country: Iran}, expect: {contains: Tehran}, heldOut: true}
      - {input: {country: Sweden}, expect: {contains: Stockholm}, heldOut: true}
      - {input: {country: Hungary}, expect: {contains: Budapest}, heldOut: true}
      - {input: {country: Finland}, expect: {contains: Helsinki}, heldOut: true}
      - {input: {country: Iraq}, expect: {contains: Baghdad}, heldOut: true}
      - {input: {country: Denmark}, expect: {contains: Copenhagen}, heldOut: true}
      - {input: {country: Belgium}, expect: {contains: Brussels}, heldOut: true}
