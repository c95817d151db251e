# Nous Research's hermes-agent as an agent, with its own tools inside the sandbox of examples/langgraph.
#   omc swarm run hermes --input '{"goal": "Write a haiku to haiku.txt, and count its syllables"}'
apiVersion: godotz.ai/v1alpha1
kind: Swarm
metadata:
  name: hermes
spec:
  sandbox: python
  budget: {usd: 2}
  workspace:
    setup: uv venv -q ~/.local --allow-existing && uv pip install -q --no-cache --native-tls -p ~/.local hermes-agent==0.19.0
  agents:
    - id: hermes
      timeoutSeconds: 900
      cmd: |
        mkdir -p ~/.hermes
        cat > ~/.hermes/config.yaml <<EOF_CONFIG
        model: {provider: custom, default: "$OPENAI_MODEL", base_url: "$OPENAI_BASE_URL", api_key: "$OPENAI_API_KEY", context_length: 128000}
        security: {tirith_enabled: false, allow_lazy_installs: false}
        model_catalog: {enabled: false}
        EOF_CONFIG
        hermes --toolsets terminal,file -z {{input.goal}}
