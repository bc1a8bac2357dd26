"""Issues a server certificate, signed by a certificate authority that is made for it and whose key is not kept."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from typing import NamedTuple

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, load_pem_private_key
from cryptography.x509.oid import ExtendedKeyUsageOID

_VALID_FOR = timedelta(days=825)  # the longest that macOS accepts
_RENEWED_BEFORE = timedelta(days=90)
_CLOCK_SKEW = timedelta(days=1)
_AUTHORITY = x509.Name.from_rfc4514_string("CN=schedlab authority")
_SIGNS_CERTIFICATES = x509.KeyUsage(
    digital_signature=False,
    content_commitment=False,
    key_encipherment=False,
    data_encipherment=False,
    key_agreement=False,
    key_cert_sign=True,
    crl_sign=False,
    encipher_only=False,
    decipher_only=False,
)


class Issued(NamedTuple):
    """A certificate authority's certificate, a server's certificate and the server's key, each as PEM text."""

    authority: str
    certificate: str
    key: str


def issue(hosts: Sequence[str]) -> Issued:
    signer, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
    authority = (
        _draft(_AUTHORITY, signer)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(_SIGNS_CERTIFICATES, critical=True)
    )
    server = (
        _draft(x509.Name.from_rfc4514_string("CN=schedlab"), key)
        .add_extension(x509.SubjectAlternativeName(map(_subject, hosts)), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False)
    )
    return Issued(
        authority.sign(signer, SHA256()).public_bytes(Encoding.PEM).decode(),
        server.sign(signer, SHA256()).public_bytes(Encoding.PEM).decode(),
        key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode(),
    )


def is_good_for(issued: Issued, hosts: Sequence[str]) -> bool:
    """Return whether the three parts belong together, name all these hosts, and are not about to expire."""
    try:
        certificate = x509.load_pem_x509_certificate(issued.certificate.encode())
        certificate.verify_directly_issued_by(x509.load_pem_x509_certificate(issued.authority.encode()))
        key = load_pem_private_key(issued.key.encode(), None)
        named = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except (ValueError, TypeError, InvalidSignature, x509.ExtensionNotFound):
        return False
    return (
        key.public_key() == certificate.public_key()
        and certificate.not_valid_after_utc > datetime.now(UTC) + _RENEWED_BEFORE
        and all(_subject(host) in named for host in hosts)
    )


def _draft(subject: x509.Name, key: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
    start, public = datetime.now(UTC) - _CLOCK_SKEW, key.public_key()
    draft = x509.CertificateBuilder(_AUTHORITY, subject, public, x509.random_serial_number(), start, start + _VALID_FOR)
    return draft.add_extension(x509.SubjectKeyIdentifier.from_public_key(public), critical=False)


def _subject(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ip_address(host))
    except ValueError:
        return x509.DNSName(host)
