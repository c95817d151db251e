"""Connects to Temporal, with the TEMPORAL_TLS_* and TEMPORAL_API_KEY variables that its own tools read."""

from typing import Any

from temporalio.client import Client
from temporalio.envconfig import ClientConfig

from godotz.errors import Refusal
from godotz.settings import Setting, temporal_namespace


async def connect(**options: Any) -> Client:
    """Raises `RuntimeError` if Temporal does not answer."""
    try:
        configured = ClientConfig.load_client_connect_config(disable_file=True)
    except (RuntimeError, OSError) as error:
        raise Refusal("NotConfigured", f"The TEMPORAL_* variables cannot be used: {error}") from None
    place = {"target_host": Setting.TEMPORAL_ADDRESS.require(), "namespace": temporal_namespace()}
    return await Client.connect(**{**configured, **place, **options})
