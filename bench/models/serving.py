"""The three sizes of SmolLM2, each behind a route."""

import subprocess
from contextlib import contextmanager

from godotz.local import small_model
from godotz.local.small_model import SmolLM
from tests.support.cluster import manifest, unique
from tests.support.stack import answers, free_port
from tests.support.waiting import eventually

SMALLER = SmolLM(
    "SmolLM2-135M-Instruct",
    "8eb740e8bbe4cff95ea7b4588d17a2432deb16e8075bc5828ff7ba9be94d982a",
    "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c",
)
SMALL = small_model.MODEL
LARGER = SmolLM(
    "SmolLM2-1.7B-Instruct",
    "994f50b16abb4ae00880baefe03c10260b5bd608d2bf586f7056ca05a534feea",
    "f55217be716b6a997b97b9d8d7eb6fad02e00858f5010ec24f64603c3a98a0e8",
)
_BILLIONS_OF_PARAMETERS = {SMALLER: 0.135, SMALL: 0.36, LARGER: 1.7}


@contextmanager
def served(model, cluster, scratch, most_tokens, **sampling):
    """Gives the route's alias. The price is made up, in proportion to the work that a token takes."""
    model.install()
    port, name, size = free_port(), unique("model"), _BILLIONS_OF_PARAMETERS[model]
    deployment = {
        "model": f"openai/{model.name}",
        "apiBase": f"http://127.0.0.1:{port}/v1",
        "price": {"inputPerMTok": size, "outputPerMTok": 4 * size},
        "maxOutputTokens": most_tokens,
        "contextTokens": 8192,
    }
    command = model.server_command("127.0.0.1", port, **sampling)
    with (scratch / f"{name}.log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as server:
        try:
            eventually(lambda: answers(f"http://127.0.0.1:{port}/health"))
            cluster.apply(manifest("ModelRoute", name, {"deployments": [deployment]}))
            cluster.wait("ModelRoute", name)
            yield f"omp/{name}"
        finally:
            server.terminate()
