"""Ask the daemon in this container for /healthz, wherever its config makes it listen."""

import os
import sys
from pathlib import Path

import httpx

from daemon.config.loading import load_config
from daemon.errors import UserError

try:
    http = load_config(Path(os.environ["CRESTWATCH_CONFIG"])).http
    host, port = http.address
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    url = httpx.URL(scheme="https" if http.tls_cert else "http", host=host, port=port, path="/healthz")
    # The certificate names the site and not this address, and nothing secret is sent.
    answer = httpx.get(url, verify=False, trust_env=False, timeout=20)
except (UserError, httpx.HTTPError) as error:
    sys.exit(str(error))
print(answer.text)
sys.exit(0 if answer.is_success else 1)
