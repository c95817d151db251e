# An existing LangGraph program as an agent. It finds the gateway in OPENAI_BASE_URL, so the run's budget holds it.
#   omc swarm run langgraph --input '{"goal": "Explain tides to a child"}'
apiVersion: godotz.ai/v1alpha1
kind: Swarm
metadata:
  name: langgraph
spec:
  sandbox: python
  budget: {usd: 1}
  workspace:
    setup: uv venv -q ~/.local --allow-existing && uv pip install -q --no-cache --native-tls -p ~/.local langgraph==1.3.6 langchain-openai==1.8.11
  agents:
    - id: team
      cmd: |
        python - {{input.goal}} <<'EOF_PYTHON'
        import os
        import sys

        from langchain_openai import ChatOpenAI
        from langgraph.graph import END, START, MessagesState, StateGraph
        from langgraph.types import Command

        model = ChatOpenAI(model=os.environ["OPENAI_MODEL"])
        WORKERS = {"researcher": "List the facts that the goal needs.", "writer": "Write the answer from the facts."}


        def supervisor(state):
            prompt = f"Who acts next? Reply with one word: {', '.join(WORKERS)}, or done."
            choice = model.invoke([("system", prompt), *state["messages"]]).text.strip(" .\n").lower()
            return Command(goto=choice if choice in WORKERS else END)


        def worker(name):
            def act(state):
                reply = model.invoke([("system", WORKERS[name]), *state["messages"]])
                return Command(goto="supervisor", update={"messages": [("user", f"{name}: {reply.text}")]})

            return act


        graph = StateGraph(MessagesState).add_node(supervisor).add_edge(START, "supervisor")
        for name in WORKERS:
            graph.add_node(name, worker(name))
        print(graph.compile().invoke({"messages": [("user", sys.argv[1])]})["messages"][-1].text)
        EOF_PYTHON
