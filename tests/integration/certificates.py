"""Makes throwaway certificates with the openssl program."""

import shutil
import ssl
import subprocess
import unittest

needs_openssl = unittest.skipUnless(shutil.which("openssl"), "openssl is not installed")


class Authority:
    """A certificate authority whose files are in `folder`."""

    def __init__(self, folder, name):
        self.folder = folder
        self.certificate, self.key = self.make(name)

    def make(self, name, *options):
        certificate, key = self.folder / f"{name}.crt", self.folder / f"{name}.key"
        command = ["openssl", "req", "-x509", "-nodes", "-subj", f"/CN={name}"]
        command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
        command += ["-out", certificate, "-keyout", key, *options]
        subprocess.run(command, check=True, capture_output=True)
        return certificate, key

    def issue(self, name):
        """The paths of a certificate for 127.0.0.1, and of its key."""
        return self.make(
            name,
            *("-CA", self.certificate, "-CAkey", self.key),
            *("-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"),
        )

    def server_config(self):
        certificate, key = self.issue("server")
        return f"[tls]\ncertificate = {certificate}\nkey = {key}\n"

    def client_context(self, identity=None):
        """Trusts this authority alone, and shows the certificate and key of `identity`."""
        context = ssl.create_default_context(cafile=self.certificate)
        if identity:
            context.load_cert_chain(*identity)
        return context
