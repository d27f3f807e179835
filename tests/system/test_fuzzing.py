"""Requests that schemathesis makes up from the OpenAPI document."""

import subprocess
import sys
from pathlib import Path

from tests.support.service import Service


def test_no_generated_request_gets_a_server_error_or_an_undocumented_answer(tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    with Service(tmp_path) as service:
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{service.url}/openapi.json"]
        flags = ["--checks", checks, "--max-examples", "25", "--seed", "1", "--phases", "coverage,fuzzing"]
        result = subprocess.run(
            [*command, *flags, "--suppress-health-check", "all"], cwd=tmp_path, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout[-6000:] + result.stderr
        assert len(service.logged("Request")) > 200
