from tests.support.cluster import SYSTEM, manifest, unique


class SignedFleet:
    """A Fleet and its FleetNodes, each change signed with the next serial."""

    def __init__(self, cluster, signer):
        self._cluster, self._signer, self._specs = cluster, signer, {}
        self.name = unique("fleet")

    def secret(self, values, host="127.0.0.1"):
        """Returns a reference to it."""
        name, annotations = unique("secret"), {"godotz.ai/allow-hosts": host}
        self._cluster.apply(manifest("Secret", name, None, SYSTEM, annotations, stringData=values))
        return {"name": name}

    def sign(self, kind, name, **changes):
        spec = self._specs.get((kind, name), {"serial": 0})
        self._specs[kind, name] = spec = spec | changes | {"serial": spec["serial"] + 1}
        self._cluster.apply(self._signer.sign(manifest(kind, name, spec)))

    def configure(self, **changes):
        self.sign("Fleet", self.name, **{"interval": "1s"} | changes)

    def next_name(self):
        return f"{self.name}-{sum(kind == 'FleetNode' for kind, _ in self._specs):02}"

    def list_node(self, **spec):
        self.sign("FleetNode", name := self.next_name(), fleet=self.name, **spec)
        return name

    def close(self):
        """While the Secrets and the signer are still there."""
        for kind, name in sorted(self._specs, reverse=True):
            self._cluster.delete(kind, name)
