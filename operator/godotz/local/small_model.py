"""SmolLM2 on llama.cpp: a real model for a machine with no provider key.

It is fetched from its makers' repository on Hugging Face, checked against pinned digests, and converted here.
"""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from godotz.common.binaries import LLAMA_CPP
from godotz.common.extras import Extra
from godotz.common.settings import cache_directory
from godotz.errors import StalledError, UnavailableError
from godotz.local import cached_extras

_TOKENIZER_SHA256 = {
    "tokenizer.json": "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c",
    "tokenizer_config.json": "4ec77d44f62efeb38d7e044a1db318f6a939438425312dfa333b8382dbad98df",
}


@dataclass(frozen=True)
class SmolLM:
    name: str
    config_sha256: str
    weights_sha256: str

    def install(self) -> None:
        LLAMA_CPP.install()
        if self._converted.exists():
            return
        cached_extras.fetch(Extra.DEMO)
        cached_extras.adopt(Extra.DEMO)
        from godotz.local.gguf_conversion import convert

        digests = {"config.json": self.config_sha256, "model.safetensors": self.weights_sha256} | _TOKENIZER_SHA256
        files = {name: _download(f"HuggingFaceTB/{self.name}", name, digest) for name, digest in digests.items()}
        self._converted.parent.mkdir(parents=True, exist_ok=True)
        partial = self._converted.with_suffix(".partial")
        convert(files, partial)
        partial.replace(self._converted)

    def server_command(self, host: str, port: int, temperature: float = 0.2) -> list[str | Path]:
        """The default temperature is the one that the model's makers advise."""
        return [
            LLAMA_CPP.bin / "llama-server",
            *("--model", self._converted, "--alias", self.name, "--host", host, "--port", str(port)),
            *("--parallel", "2", "--ctx-size", "16384", "--no-webui", "--offline"),
            # Its threads spin while they wait for each other, so they must not compete with the stack for a core.
            *("--threads", str(max((os.cpu_count() or 1) // 2, 1))),
            *("--temp", str(temperature)),
        ]

    @property
    def _converted(self) -> Path:
        return cache_directory() / "models" / f"{self.name}-Q8_0.gguf"


# The smallest that does the demo's tasks. `make bench ARGS=demo_model` measures that.
MODEL = SmolLM(
    "SmolLM2-360M-Instruct",
    "224f72354f10d617a359cc82ad15a3c96e866b9b2ffadb81997eeea9e88e22ee",
    "e6bffe7435d7ddc10fd3b9a9efd429dafbacb1cb17015fb5562664e7532bf86e",
)


def _download(repository: str, name: str, sha256: str) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        path = Path(hf_hub_download(repository, name, library_name="godotz"))
    except Exception as error:  # from the hub's client, its HTTP library or the disk
        raise UnavailableError(
            "DownloadFailed",
            f"Could not fetch {name} of {repository} from Hugging Face: {error}\n"
            "Check the network, or name a mirror in HF_ENDPOINT.",
        ) from None
    with path.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != sha256:
            raise StalledError(
                "DigestMismatch",
                f"{path} is not the file that godotz pins. Delete it and try again; if it still "
                "differs, the model has been changed upstream, so use a provider's key.",
            )
    return path
