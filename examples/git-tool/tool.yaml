# The real mcp-server-git. To trust it: omc tool inspect tool.yaml, then add the entry to the gate and sign that.
apiVersion: godotz.ai/v1alpha1
kind: Tool
metadata:
  name: git
spec:
  pypi: mcp-server-git==2026.10.19
  network: []
