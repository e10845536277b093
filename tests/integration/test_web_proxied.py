"""Every browser test again, with berthd on TLS and behind a proxy that adds a path prefix."""

import importlib
import unittest
from pathlib import Path

import certificates
from page_case import PageCase
from proxy import Proxy


class Proxied:
    def serve(self, *flags, config="", **options):
        authority = certificates.Authority(self.scratch_folder(), "site")
        config = config + authority.server_config()
        super().serve(*flags, config=config, tls=authority.client_context(), **options)
        self.daemon.ca_file = authority.certificate
        proxy = Proxy(self.daemon, authority)
        self.addCleanup(proxy.close)
        self.addCleanup(self.assertEqual, proxy.strays, [])
        self.page_url = proxy.url


def load_tests(loader, *_):
    suite = unittest.TestSuite()
    for path in sorted(Path(__file__).parent.glob("test_web*.py")):
        for name, case in vars(importlib.import_module(path.stem)).items():
            if isinstance(case, type) and issubclass(case, PageCase) and case.can_be_proxied:
                proxied = certificates.needs_openssl(type(name, (Proxied, case), {}))
                suite.addTests(loader.loadTestsFromTestCase(proxied))
    return suite


if __name__ == "__main__":
    unittest.main()
