"""The keys and certificates of the embedded stack, made on its first start."""

import ipaddress
import secrets
from datetime import UTC, datetime, timedelta

import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from godotz.local.home import LOOPBACK, Home, StackFile, write_private


def prepare(home: Home, stack: StackFile) -> None:
    directory = home.directory("credentials")
    if not home.seal_key.exists():
        write_private(home.seal_key, secrets.token_hex(32))
    if stack.kubeconfig:
        return
    if not (directory / "apiserver.crt").exists():
        # The API server's own self-signed certificate would expire after a year.
        key = ec.generate_private_key(ec.SECP256R1())
        write_private(directory / "service-account.key", _pem(ec.generate_private_key(ec.SECP256R1())))
        write_private(directory / "apiserver.key", _pem(key))
        write_private(directory / "apiserver.crt", _certificate(key))
    write_private(directory / "tokens.csv", f"{stack.admin_token},admin,admin,system:masters\n")
    cluster = {
        "server": f"https://{stack.address('apiserver')}",
        "certificate-authority": str(directory / "apiserver.crt"),
    }
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "godotz", "cluster": cluster}],
        "users": [{"name": "admin", "user": {"token": stack.admin_token}}],
        "contexts": [{"name": "godotz", "context": {"cluster": "godotz", "user": "admin"}}],
        "current-context": "godotz",
    }
    write_private(home.root / "kubeconfig", yaml.safe_dump(kubeconfig))


def _pem(key: ec.EllipticCurvePrivateKey) -> str:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    ).decode()


def _certificate(key: ec.EllipticCurvePrivateKey) -> str:
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "godotz")])
    now = datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=20 * 365))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(LOOPBACK))]), False)
        .sign(key, hashes.SHA256())
    )
    return certificate.public_bytes(serialization.Encoding.PEM).decode()
