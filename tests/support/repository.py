import yaml

from tests.support.cluster import manifest, unique
from tests.support.waiting import eventually


class Repository:
    """A working copy, and the bare repository that it pushes to."""

    def __init__(self, shell, cluster):
        self._shell, self._cluster = shell, cluster
        self.name = unique("source")
        self.origin, self.directory = shell.directory / f"{self.name}.git", shell.directory / self.name
        shell.run("git", "init", "--bare", "--initial-branch=main", self.origin)
        shell.run("git", "init", "--initial-branch=main", self.directory)

    def git(self, *arguments):
        return self._shell.run("git", "-C", self.directory, *arguments).stdout.strip()

    def push(self, files):
        """Takes text, a list of manifests, or None to delete, by path. Returns the commit."""
        for name, content in files.items():
            path = self.directory / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                path.write_text(content if isinstance(content, str) else yaml.safe_dump_all(content, sort_keys=False))
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message=change")
        self.git("push", "--force", self.origin, "HEAD:main")
        return self.git("rev-parse", "HEAD")

    def follow(self, **spec):
        self._cluster.apply(manifest("GitSource", self.name, {"url": str(self.origin), "interval": "1s"} | spec))

    def wait_until_applied(self, commit):
        eventually(lambda: self._cluster.wait("GitSource", self.name)["status"].get("appliedRevision") == commit)

    def sync(self, files):
        self.wait_until_applied(commit := self.push(files))
        return commit

    def refusal(self, reason):
        return self._cluster.message("GitSource", self.name, reason)
