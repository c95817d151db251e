apiVersion: godotz.ai/v1alpha1
kind: Mutation
metadata: {name: ask-for-the-capital}
spec:
  target: {kind: Swarm, name: capitals}
  rationale: The prompt does not say what is wanted.
  patch:
    agents:
      - id: teacher
        prompt: |-
          You are a geography teacher. What is the capital city of the country? Answer with the capital city.

          Example: The capital of Kenya is Nairobi.
